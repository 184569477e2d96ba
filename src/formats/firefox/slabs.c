#include "formats/firefox/slabs.h"

#include "base/cursor.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

#define MAGIC "\xdc\xdfJSLB"

enum {
    MAGIC_SIZE = 8,
    VERSION = 1,
    ENTRY_SIZE = 12,
    DEPTH_LIMIT = 2048,
    EXPANSION_LIMIT = 2, /* slabs may overlap, and be used again and again */
};

/* By a slab's type. The type after these is JSON. */
static const struct number_type {
    size_t size;
    enum {
        SIGNED,
        UNSIGNED,
        REAL
    } kind;
} number_types[] = {{1, SIGNED},   {1, UNSIGNED}, {2, SIGNED}, {2, UNSIGNED}, {4, SIGNED},
                    {4, UNSIGNED}, {4, REAL},     {8, REAL},   {8, SIGNED},   {8, UNSIGNED}};

struct slabs {
    struct cursor file, table;
    uint64_t allowance; /* bytes of slabs that may still be read */
};

bool slabs_recognise(const uint8_t *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, strlen(MAGIC)) == 0;
}

static json_t *take_number(struct cursor *cursor, struct number_type type)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {cursor_number(cursor, type.size)};
    if (type.kind == REAL) {
        double real = type.size == sizeof(float) ? number.narrow : number.wide;
        return isfinite(real) ? json_real(real) : json_null();
    }
    size_t spare = 64 - 8 * type.size;
    if (type.kind == SIGNED)
        return json_integer((int64_t)(number.bits << spare) >> spare);
    return number.bits <= INT64_MAX ? json_integer((int64_t)number.bits)
                                    : json_real((double)number.bits);
}

static json_t *read_numbers(struct cursor cursor, struct number_type type)
{
    json_t *list = json_array();
    while (list && cursor_remaining(&cursor) >= type.size)
        if (json_array_append_new(list, take_number(&cursor, type)))
            memory_exhausted();
    if (!list)
        memory_exhausted();
    return list;
}

static struct error *fill_in(struct slabs *slabs, json_t **value, size_t depth);

static struct error *read_slab(struct slabs *slabs, size_t index, size_t depth, json_t **value)
{
    struct cursor entry = slabs->table, file = slabs->file;
    if (index >= cursor_remaining(&entry) / ENTRY_SIZE)
        return error_create("it refers to a slab that is missing");
    cursor_bytes(&entry, index * ENTRY_SIZE);
    uint32_t type = cursor_u32(&entry);
    cursor_bytes(&file, cursor_u32(&entry));
    struct cursor slab = cursor_split(&file, cursor_u32(&entry));
    size_t size = cursor_remaining(&slab);
    if (file.failed)
        return error_create("slab %zu is cut off", index);
    if (__builtin_sub_overflow(slabs->allowance, size, &slabs->allowance))
        return error_create("its slabs expand to more than %d times its size", EXPANSION_LIMIT);
    if (type > COUNT_OF(number_types))
        return error_create("slab %zu is of type %u, which footfall does not know", index, type);
    if (type < COUNT_OF(number_types)) {
        *value = read_numbers(slab, number_types[type]);
        return NULL;
    }
    const struct import_request text = {.bytes = slab.next, .size = size};
    TRY(error_wrap(json_file_parse(&text, value), "slab %zu", index));
    return fill_in(slabs, value, depth + 1);
}

/* Replaces each reference in a value, or the value if it is one, with its slab. */
static struct error *fill_in(struct slabs *slabs, json_t **value, size_t depth)
{
    if (depth > DEPTH_LIMIT)
        return error_create("it is nested more than %d deep", DEPTH_LIMIT);
    if (json_object_size(*value) == 1 && json_object_get(*value, "$s")) {
        json_auto_t *reference = TAKE(*value);
        return read_slab(slabs, json_file_index(json_object_get(reference, "$s")), depth, value);
    }
    for (size_t i = 0; i < json_array_size(*value); i++) {
        json_auto_t *item = json_incref(json_array_get(*value, i));
        TRY(fill_in(slabs, &item, depth + 1));
        json_array_set(*value, i, item);
    }
    for (void *next = json_object_iter(*value); next; next = json_object_iter_next(*value, next)) {
        json_auto_t *member = json_incref(json_object_iter_value(next));
        TRY(fill_in(slabs, &member, depth + 1));
        json_object_iter_set(*value, next, member);
    }
    return NULL;
}

struct error *slabs_parse(const struct import_request *request, json_t **root)
{
    TRY(json_file_check_size(request->size));
    struct slabs slabs = {.file = cursor_over(request->bytes, request->size),
                          .allowance = EXPANSION_LIMIT * request->size};
    struct cursor header = slabs.file;
    cursor_bytes(&header, MAGIC_SIZE);
    uint32_t version = cursor_u32(&header), count = cursor_u32(&header);
    uint32_t root_index = cursor_u32(&header);
    slabs.table = cursor_split(&header, (uint64_t)count * ENTRY_SIZE);
    if (header.failed)
        return error_create("its table of slabs is cut off");
    if (version != VERSION)
        return error_create("it is of JsonSlabs version %u, and footfall reads version %d", version,
                            VERSION);
    return read_slab(&slabs, root_index, 0, root);
}
