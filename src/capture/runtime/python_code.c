#include "capture/runtime/python_code.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"
#include <string.h>

enum {
    OBJECT_LIMIT = 1 << 20, /* then `by_object` starts afresh */
    /* The forms of an entry in a table of locations. */
    FORM_SAME_LINE = 10, /* this and the next two add 0 to 2 lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    NO_LINE_DELTA = -128, /* in 3.10 */
};

struct python_function {
    struct runtime_function function; /* first, so that the rest can be found */
    struct buffer line_table;
    bool has_locations;          /* the table of 3.11 and later */
    uint64_t object, generation; /* where and when it was last copied from */
};

static void function_destroy(struct python_function *code)
{
    free(code->function.name);
    free(code->function.file);
    buffer_deinit(&code->line_table);
    free(code);
}

void python_codes_deinit(struct python_codes *codes)
{
    map_for_each(entry, &codes->by_contents)
        function_destroy(entry->pointer);
    map_deinit(&codes->by_contents);
    map_deinit(&codes->by_object);
}

struct code_fields {
    uint64_t object, name, file, line_table, first_line;
};

static struct python_function *copy_code(struct python_codes *codes, struct python_heap heap,
                                         const struct code_fields *fields)
{
    struct python_function *code = MEMORY_NEW(struct python_function);
    struct runtime_function *function = &code->function;
    *function =
        (struct runtime_function){python_string(heap, fields->name),
                                  python_string(heap, fields->file), (uint32_t)fields->first_line};
    python_bytes(heap, fields->line_table, &code->line_table);
    code->has_locations = heap.layout->code.bytecode;
    if (!function->name || !function->file || heap.memory->failed) {
        function_destroy(code);
        return NULL;
    }
    uint64_t key = hash_pair(
        hash_pair(hash_bytes(function->name, strlen(function->name)),
                  hash_bytes(function->file, strlen(function->file))),
        hash_pair(hash_bytes(code->line_table.bytes, code->line_table.size), function->line));
    struct map_entry *entry = map_at(&codes->by_contents, key);
    if (entry->pointer)
        function_destroy(code);
    else
        entry->pointer = code;
    return entry->pointer;
}

/* Code that a program compiles for itself can be freed, and replaced at the very same addresses. */
static bool is_generated(const struct runtime_function *function)
{
    return *function->file == '<' && !text_starts_with(function->file, "<frozen ");
}

const struct runtime_function *python_function_of(struct python_codes *codes,
                                                  struct python_heap heap, uint64_t object)
{
    struct memory_cache *memory = heap.memory;
    if (memory_cache_word(memory, object + PYTHON_OBJECT_TYPE) != codes->type)
        return NULL;
    struct code_fields fields = {
        object,
        memory_cache_word(memory, object + heap.layout->code.name),
        memory_cache_word(memory, object + heap.layout->code.file),
        memory_cache_word(memory, object + heap.layout->code.line_table),
        memory_cache_number(memory, object + heap.layout->code.first_line, sizeof(uint32_t)),
    };
    if (codes->by_object.count >= OBJECT_LIMIT)
        map_clear(&codes->by_object);
    struct map_entry *entry = map_at(&codes->by_object, hash_bytes(&fields, sizeof(fields)));
    struct python_function *code = entry->pointer;
    if (code && (!is_generated(&code->function) ||
                 (code->object == object && code->generation == memory->generation)))
        return &code->function;
    code = entry->pointer = copy_code(codes, heap, &fields);
    if (!code)
        return NULL;
    code->object = object;
    code->generation = memory->generation;
    return &code->function;
}

/* Six bits a byte, the lowest first, and then the sign in the lowest bit. */
static uint32_t read_line_delta(struct cursor *table)
{
    uint32_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint32_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. */
static uint32_t line_from_locations(struct cursor table, uint32_t line, uint32_t position)
{
    for (uint64_t end = 0; end <= position && cursor_remaining(&table);) {
        uint8_t first = cursor_u8(&table), form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        end += (first & 7) + 1;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_delta(&table);
        else if (form >= FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
    }
    return line;
}

/* Pairs of bytes: how much bytecode, and how many lines further on it is. */
static uint32_t line_from_pairs(struct cursor table, uint32_t line, uint32_t position)
{
    for (uint64_t end = 0; end <= 2 * (uint64_t)position && cursor_remaining(&table);) {
        end += cursor_u8(&table);
        int8_t delta = (int8_t)cursor_u8(&table);
        line += delta == NO_LINE_DELTA ? 0 : (uint32_t)delta;
    }
    return line;
}

uint32_t python_line_of(const struct runtime_function *function, uint32_t position)
{
    const struct python_function *code = (const struct python_function *)function;
    if (!code->line_table.size) /* it was too large to copy */
        return 0;
    struct cursor table = cursor_over(code->line_table.bytes, code->line_table.size);
    return (code->has_locations ? line_from_locations : line_from_pairs)(table, function->line,
                                                                         position);
}
