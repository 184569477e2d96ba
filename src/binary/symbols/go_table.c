/* The layouts are those of runtime/symtab.go and runtime/runtime2.go, from Go 1.18 on. */
#include "binary/symbols/go_table.h"

#include "base/map.h"
#include "base/memory.h"
#include "binary/binary_private.h"
#include <string.h>

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    /* 32-bit fields of a function's record. */
    FIELD_NAME = 1,
    FIELD_FILES = 5,
    FIELD_LINES = 6,
    FIELD_TABLE_COUNT = 7,
    FIELD_UNIT = 8,
    FIELD_START_LINE = 9, /* from 1.20 */
    TABLE_INLINED_CALLS = 2,
    DATA_INLINED_CALLS = 3,
    /* Words of the runtime's description of the program. */
    MODULE_FIRST_PC = 20,
    MODULE_TEXT = 22,
    CHECKED_FUNCTIONS = 64,
};

/* The word that points to the functions' data, from Go 1.18, 1.20 and 1.27 on. The last two share a
 * magic number, so the word is chosen by what it points to. */
static const uint8_t module_function_data[] = {38, 40, 43};

struct go_table {
    const struct binary *binary;
    bool from_1_20;
    uint8_t instruction_size;
    uint64_t function_count, text;
    struct section names, units, file_names, values, functions;
    struct section function_data; /* empty if it was not found: then nothing shows as inlined */
    struct map known_functions, known_files; /* by the offsets of their names */
};

static uint64_t number_at(const struct binary *binary, const struct section *section,
                          uint64_t offset, size_t size)
{
    struct cursor cursor = binary_cursor(binary, section, offset);
    return cursor_number(&cursor, size);
}

static uint32_t field(const struct go_table *table, const struct section *record, uint64_t index)
{
    return (uint32_t)number_at(table->binary, record, index * 4, 4);
}

static struct section from_offset(const struct section *section, uint64_t offset)
{
    if (offset >= section->size)
        return (struct section){0};
    return (struct section){section->bytes + offset, section->size - offset,
                            section->address + offset};
}

static const char *string_at(const struct section *strings, uint64_t offset)
{
    return offset < strings->size ? (const char *)strings->bytes + offset : "";
}

static bool is_header(const struct binary *binary, const struct section *section)
{
    uint64_t magic = number_at(binary, section, 0, 4);
    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !number_at(binary, section, 4, 2) &&
           number_at(binary, section, 7, 1) == binary->info.word_size;
}

/* A system linker merges the table into other data. */
static bool find_header(struct binary *binary, struct section *header)
{
    if (binary_section(binary, ".gopclntab", header) ||
        binary_section(binary, ".data.rel.ro.gopclntab", header))
        return true;
    if (!binary_section_header(binary, ".go.buildinfo"))
        return false;
    binary_section(binary, ".data.rel.ro", header);
    while (header->size && !is_header(binary, header))
        *header = from_offset(header, binary->info.word_size);
    return header->size;
}

/* The list of functions has two fields for each: where its code is, and where its record is. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
    return table->text + field(table, &table->functions, 2 * index);
}

static struct section function_record(const struct go_table *table, uint64_t index)
{
    return from_offset(&table->functions, field(table, &table->functions, 2 * index + 1));
}

bool go_table_function(const struct go_table *table, size_t index, struct symbol *symbol)
{
    if (index >= table->function_count)
        return false;
    struct section record = function_record(table, index);
    uint64_t start = function_start(table, index), end = function_start(table, index + 1);
    *symbol = (struct symbol){.name = string_at(&table->names, field(table, &record, FIELD_NAME)),
                              .address = start,
                              .size = end > start ? end - start : 0};
    return true;
}

struct go_function {
    struct go_table *table;
    struct section record;
    uint64_t start;
};

/* A table of values is a run of pairs: how the value changes, and for how long it then holds.
 * Gives -1 where there is none. */
static int32_t value_at(const struct go_function *function, uint32_t offset, uint64_t address,
                        struct address_range *extent)
{
    const struct go_table *table = function->table;
    struct cursor cursor = binary_cursor(table->binary, &table->values, offset);
    uint32_t value = UINT32_MAX;
    uint64_t start = function->start;
    for (bool first = true; offset; first = false) {
        uint32_t change = (uint32_t)cursor_uleb(&cursor);
        if (!change && !first)
            break;
        value += change >> 1 ^ -(change & 1);
        uint64_t end = start + cursor_uleb(&cursor) * table->instruction_size;
        if (address < end) {
            address_range_narrow(extent, start, end);
            return (int32_t)value;
        }
        start = end;
    }
    address_range_narrow(extent, start, UINT64_MAX);
    return -1;
}

static struct source_frame frame_at(const struct go_function *function, uint64_t address,
                                    struct address_range *extent)
{
    struct go_table *table = function->table;
    const struct section *record = &function->record;
    int32_t file = value_at(function, field(table, record, FIELD_FILES), address, extent);
    int32_t line = value_at(function, field(table, record, FIELD_LINES), address, extent);
    if (file < 0 || line < 0)
        return (struct source_frame){0};
    uint32_t name = field(table, &table->units, field(table, record, FIELD_UNIT) + (uint64_t)file);
    struct map_entry *known = map_at(&table->known_files, name);
    if (!known->pointer) {
        struct source_file fresh = {.path = string_at(&table->file_names, name)};
        known->pointer = memory_copy(&fresh, sizeof(fresh));
    }
    return (struct source_frame){.file = known->pointer, .line = (uint32_t)line};
}

static const struct source_function *function_named(struct go_table *table, uint32_t name,
                                                    const struct source_file *file, uint32_t line)
{
    struct map_entry *known = map_at(&table->known_functions, name);
    if (!known->pointer) {
        struct source_function fresh = {string_at(&table->names, name), file, line};
        known->pointer = memory_copy(&fresh, sizeof(fresh));
    }
    return known->pointer;
}

/* False for a function into which nothing was inlined. Else gives the table that says which call is
 * inlined at each address, and the offset of the calls' records in the functions' data. */
static bool find_inlining(const struct go_table *table, const struct section *record,
                          uint32_t *indexes, uint32_t *calls)
{
    uint64_t first_table = FIELD_START_LINE + 1 + table->from_1_20;
    uint64_t table_count = field(table, record, FIELD_TABLE_COUNT);
    uint64_t data_count = number_at(table->binary, record, first_table * 4 - 1, 1);
    *indexes = field(table, record, first_table + TABLE_INLINED_CALLS);
    *calls = field(table, record, first_table + table_count + DATA_INLINED_CALLS);
    return table_count > TABLE_INLINED_CALLS && data_count > DATA_INLINED_CALLS &&
           *calls != UINT32_MAX;
}

struct inlined_call {
    uint32_t name, start_line;
    uint32_t caller; /* from the function's start: an address that has the line of the call */
};

/* False if the functions' data has no such record. */
static bool read_call(const struct go_table *table, uint32_t calls, uint32_t index,
                      struct inlined_call *call)
{
    bool recent = table->from_1_20;
    struct section record =
        from_offset(&table->function_data, calls + (uint64_t)index * (recent ? 16 : 20));
    *call = (struct inlined_call){field(table, &record, recent ? 1 : 3),
                                  recent ? field(table, &record, 3) : 0,
                                  field(table, &record, recent ? 2 : 4)};
    return record.size && call->name < table->names.size &&
           (!call->name || !table->names.bytes[call->name - 1]);
}

void go_table_source_at(struct go_table *table, uint64_t address, struct source_place *place)
{
    uint64_t low = 0;
    for (uint64_t high = table->function_count + 1; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (function_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    address_range_narrow(&place->extent, low ? function_start(table, low - 1) : 0,
                         low <= table->function_count ? function_start(table, low) : UINT64_MAX);
    if (!low || low > table->function_count)
        return;

    struct go_function function = {table, function_record(table, low - 1),
                                   function_start(table, low - 1)};
    struct address_range of_callers = {0}, *extent = &place->extent;
    for (;; extent = &of_callers) {
        struct source_frame *frame = &place->frames[place->depth++];
        *frame = frame_at(&function, address, extent);
        uint32_t indexes, calls;
        int32_t index = find_inlining(table, &function.record, &indexes, &calls)
                            ? value_at(&function, indexes, address, extent)
                            : -1;
        struct inlined_call call;
        if (index < 0 || place->depth == SOURCE_DEPTH_LIMIT ||
            !read_call(table, calls, (uint32_t)index, &call)) {
            if (index >= 0) /* the line is that of another function */
                *frame = (struct source_frame){0};
            frame->function = function_named(
                table, field(table, &function.record, FIELD_NAME), frame->file,
                table->from_1_20 ? field(table, &function.record, FIELD_START_LINE) : 0);
            return;
        }
        frame->function = function_named(table, call.name, frame->file, call.start_line);
        address = function.start + call.caller;
    }
}

/* Whether the first inlined call of each of some functions has a name, and lies in its function. */
static bool has_right_function_data(const struct go_table *table)
{
    for (uint64_t i = 0, checked = 0; i < table->function_count && checked < CHECKED_FUNCTIONS;
         i++) {
        struct section record = function_record(table, i);
        uint32_t indexes, calls;
        struct inlined_call call;
        if (!find_inlining(table, &record, &indexes, &calls))
            continue;
        checked++;
        if (!read_call(table, calls, 0, &call) ||
            call.caller >= function_start(table, i + 1) - function_start(table, i))
            return false;
    }
    return true;
}

/* The runtime's description of the program opens with the addresses of the header and the names. */
static struct section find_module(struct binary *binary, uint64_t header, uint64_t names)
{
    size_t word = binary->info.word_size;
    struct section data;
    if (!binary_section(binary, ".go.module", &data))
        binary_section(binary, ".noptrdata", &data);
    while (data.size && (number_at(binary, &data, 0, word) != header ||
                         number_at(binary, &data, word, word) != names))
        data = from_offset(&data, word);
    return data;
}

/* False if nothing says where the code is. From Go 1.26 on, the header does not. */
static bool read_module(struct binary *binary, struct go_table *table, uint64_t header_address)
{
    size_t word = binary->info.word_size;
    struct section module = find_module(binary, header_address, table->names.address);
    uint64_t text = number_at(binary, &module, MODULE_TEXT * word, word);
    if (text && number_at(binary, &module, MODULE_FIRST_PC * word, word) ==
                    text + field(table, &table->functions, 0))
        table->text = text;
    if (!table->text)
        return false;
    for (size_t i = 0; i < COUNT_OF(module_function_data); i++) {
        table->function_data = binary_section_at(
            binary, number_at(binary, &module, module_function_data[i] * word, word));
        if (has_right_function_data(table))
            return true;
    }
    table->function_data = (struct section){0};
    binary_warn(binary, "%s is from a version of Go whose inlined calls footfall cannot read",
                binary->info.path);
    return true;
}

static void destroy(void *data)
{
    struct go_table *table = data;
    map_for_each(entry, &table->known_functions)
        free(entry->pointer);
    map_for_each(entry, &table->known_files)
        free(entry->pointer);
    map_deinit(&table->known_functions);
    map_deinit(&table->known_files);
    free(table);
}

static struct go_table *refuse_version(struct binary *binary)
{
    binary_warn(binary, "%s is from a version of Go whose function table footfall cannot read",
                binary->info.path);
    return NULL;
}

struct go_table *go_table_of(struct binary *binary)
{
    struct section header;
    struct binary_cache *cache = binary_cache(binary, CACHE_GO_TABLE);
    bool tried = cache->destroy;
    cache->destroy = destroy;
    if (tried || !find_header(binary, &header))
        return cache->data;
    if (!is_header(binary, &header))
        return refuse_version(binary);
    struct go_table *table = cache->data = MEMORY_NEW(struct go_table);
    size_t word = binary->info.word_size;
    table->binary = binary;
    table->from_1_20 = number_at(binary, &header, 0, 4) == MAGIC_1_20;
    table->instruction_size = (uint8_t)number_at(binary, &header, 6, 1);
    struct cursor cursor = binary_cursor(binary, &header, 8);
    uint64_t count = cursor_number(&cursor, word);
    cursor_number(&cursor, word); /* the number of files */
    table->text = cursor_number(&cursor, word);
    struct section *parts[] = {&table->names, &table->units, &table->file_names, &table->values,
                               &table->functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = from_offset(&header, cursor_number(&cursor, word));
    table->function_count = MIN(count, table->functions.size / 8);
    if (read_module(binary, table, header.address))
        return table;
    destroy(TAKE(cache->data));
    return refuse_version(binary);
}
