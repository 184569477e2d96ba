#include "capture/repeatable.h"

#include "base/memory.h"
#include "binary/binary.h"
#include "binary/search/binaries.h"
#include "binary/symbols/symbols.h"
#include <string.h>
#include <sys/personality.h>

#define LIBC_START "__libc_start_main"
#define PADDING_NAME "_PAD="

/* A larger environment is rounded up to a multiple of these. */
enum {
    VARIABLE_COUNT = 512,
    STRINGS_SIZE = 96 << 10, /* the kernel takes one string of up to 128 KiB */
};

typedef VECTOR(char *) variable_vector;

static void variables_deinit(variable_vector *variables)
{
    vector_for_each(variable, variables)
        free(*variable);
    vector_deinit(variables);
}

/* Short names come first, so that a search for PATH or LANG ends before it meets a CI job's. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    size_t length = strcspn(a, "=");
    int order = COMPARE(length, strcspn(b, "="));
    return order ? order : memcmp(a, b, length);
}

/* On the stack, the program's path lies above the variables, and all else below them. */
static void pad_environment(const char *path, variable_vector *variables)
{
    for (char **variable = environ; *variable; variable++)
        vector_push(variables, string_copy(*variable));
    vector_sort(variables, compare_names);
    while ((variables->count + 1) % VARIABLE_COUNT)
        vector_push(variables, string_format("_PAD%zu=", variables->count));
    size_t size = strlen(path) + 1 + sizeof(PADDING_NAME);
    vector_for_each(variable, variables)
        size += strlen(*variable) + 1;
    vector_push(variables,
                string_format(PADDING_NAME "%*s", (int)(STRINGS_SIZE - size % STRINGS_SIZE), ""));
    vector_push(variables, NULL);
}

struct error *repeatable_prepare(struct launch *launch, char *const *arguments,
                                 bool *fixes_addresses)
{
    AUTO_FREE char *path = NULL;
    TRY(launch_find_program(arguments[0], &path));
    AUTO(variables_deinit) variable_vector variables = {0};
    pad_environment(path, &variables);

    char **own_environment = environ;
    unsigned long own_personality = (unsigned long)personality(UINT32_MAX);
    environ = variables.items;
    *fixes_addresses = personality(own_personality | ADDR_NO_RANDOMIZE) >= 0;
    struct error *error = launch_prepare(launch, arguments);
    personality(own_personality);
    environ = own_environment;
    return error;
}

/* The C library's start-up runs the program's constructors, so they count. In a static program it
 * also does the loader's work, and only main() comes after that. */
static const char *start_of(struct binary *binary)
{
    struct section imports;
    struct symbol symbol;
    if (binary_section(binary, ".dynstr", &imports) &&
        memmem(imports.bytes, imports.size, LIBC_START, sizeof(LIBC_START)))
        return LIBC_START;
    return binary_find_symbol(binary, "main", &symbol) ? "main" : NULL;
}

const char *repeatable_choose_start(const char *program)
{
    const struct binaries_options options = {0};
    struct binaries *binaries = binaries_create(&options);
    AUTO_FREE char *path = NULL;
    struct binary *binary;
    bool is_open = !error_discard(launch_find_program(program, &path)) &&
                   !error_discard(binaries_open(binaries, path, &binary));
    const char *start = is_open ? start_of(binary) : NULL;
    binaries_destroy(binaries);
    return start;
}
