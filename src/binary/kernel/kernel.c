#include "binary/kernel/kernel.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sorted.h"
#include <stdio.h>
#include <string.h>

enum {
    NOTES_LIMIT = 1 << 20,
    /* kallsyms gives no sizes. A longer gap is not one function, but the end of some region. */
    FUNCTION_SIZE_LIMIT = 256 << 10,
    LAST_FUNCTION_SIZE = 4096,
    LONGEST_LINE = 1024, /* a name has at most 512 bytes */
    READ_SIZE = 16 << 10,
    TEXT_START_LINE_LIMIT = 8192, /* only per-CPU variables come before _stext */
};

struct kernel_symbol {
    uint64_t address;
    size_t name; /* in `names`; 0 for anything but a function, which only ends the one before it */
};

struct kernel_symbols {
    struct buffer names;
    VECTOR(struct kernel_symbol) sorted;
    struct address_range core;
    uint64_t read_time;
};

char *kernel_build_id(const char *module)
{
    AUTO_FREE char *path = module ? string_format("/sys/module/%s/notes/.note.gnu.build-id", module)
                                  : string_copy("/sys/kernel/notes");
    AUTO(buffer_deinit) struct buffer notes = {0};
    if (error_discard(file_read(path, NOTES_LIMIT, &notes)))
        return NULL;
    return build_id_from_notes(notes.bytes, notes.size, false);
}

char *kernel_boot_id(void)
{
    return file_read_text("/proc/sys/kernel/random/boot_id");
}

uint64_t kernel_text_address(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return 0;
    uint64_t address = 0;
    char line[LONGEST_LINE];
    for (int i = 0; i < TEXT_START_LINE_LIMIT && fgets(line, sizeof(line), file); i++) {
        if (strstr(line, " _stext\n")) {
            address = strtoull(line, NULL, 16);
            break;
        }
    }
    fclose(file);
    return address;
}

/* Each line is: name size users dependants state address */
void kernel_read_modules(kernel_module_vector *modules)
{
    AUTO_FREE char *text = file_read_text("/proc/modules");
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
        if (!address)
            continue;
        struct kernel_module module = {.address = strtoull(address, NULL, 16),
                                       .size = strtoull(line, NULL, 10)};
        snprintf(module.name, sizeof(module.name), "%s", name);
        if (module.address)
            vector_push(modules, module);
    }
    SORT_BY_ADDRESS(modules, address);
}

/* strtoull() would add a tenth to the time that the kernel takes to print the file. */
static uint64_t next_hexadecimal(char **text)
{
    uint64_t number = 0;
    char *next = *text;
    for (; *next >= '0'; next++)
        number = number << 4 | (uint64_t)(*next >= 'a' ? *next - 'a' + 10 : *next - '0');
    *text = next;
    return number;
}

/* Each line is: address type name [module] */
static void add_symbol(struct kernel_symbols *symbols, char *line)
{
    uint64_t address = next_hexadecimal(&line);
    if (!address || strnlen(line, 4) < 4 || line[3] == '$')
        return;
    char *name = line + 3;
    size_t length = strcspn(name, "\t\n");
    name[length] = '\0';
    bool ends_core = !strcmp(name, "_etext");
    bool is_function = strchr("tTwW", line[1]) && !ends_core && strcmp(name, "_einittext") != 0;
    if (ends_core)
        symbols->core.end = address;
    vector_push(&symbols->sorted,
                (struct kernel_symbol){address, is_function ? symbols->names.size : 0});
    if (is_function)
        buffer_append(&symbols->names, name, length + 1);
}

struct kernel_symbols *kernel_symbols_read(void)
{
    struct kernel_symbols *symbols = MEMORY_NEW(struct kernel_symbols);
    symbols->read_time = clock_now();
    symbols->core.start = kernel_text_address();
    FILE *file = symbols->core.start ? fopen("/proc/kallsyms", "re") : NULL;
    if (!file)
        return symbols;
    char block[READ_SIZE], line[LONGEST_LINE];
    setvbuf(file, block, _IOFBF, sizeof(block));
    buffer_append(&symbols->names, "", 1);
    while (fgets_unlocked(line, sizeof(line), file))
        add_symbol(symbols, line);
    fclose(file);
    SORT_BY_ADDRESS(&symbols->sorted, address);
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    buffer_deinit(&symbols->names);
    vector_deinit(&symbols->sorted);
    free(symbols);
}

bool kernel_symbols_are_stale(const struct kernel_symbols *symbols, uint64_t address)
{
    return (address < symbols->core.start || address >= symbols->core.end) &&
           clock_now() - symbols->read_time > NS_PER_SECOND;
}

bool kernel_symbols_exist(const struct kernel_symbols *symbols)
{
    return symbols->sorted.count;
}

struct address_range kernel_symbols_text(const struct kernel_symbols *symbols)
{
    return symbols->core;
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct symbol *symbol)
{
    const struct kernel_symbol *rows = symbols->sorted.items;
    size_t below = COUNT_AT_OR_BELOW(&symbols->sorted, address, address);
    if (!below)
        return false;
    uint64_t start = rows[below - 1].address;
    uint64_t gap = below < symbols->sorted.count ? rows[below].address - start : UINT64_MAX;
    *symbol = (struct symbol){.address = start,
                              .size = gap <= FUNCTION_SIZE_LIMIT ? gap : LAST_FUNCTION_SIZE};
    /* The kernel lists the best of several names first. */
    for (size_t i = below; i && rows[i - 1].address == start; i--)
        if (rows[i - 1].name)
            symbol->name = (const char *)symbols->names.bytes + rows[i - 1].name;
    return symbol->name && address - start < symbol->size;
}
