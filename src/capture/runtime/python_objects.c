#include "capture/runtime/python_objects.h"

#include <iconv.h>
#include <string.h>

/* These are the same in every version that footfall reads. */
enum {
    OBJECT_SIZE = 16, /* of what varies in size */
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    BYTES_CONTENTS = 32,
    TYPE_BASIC_SIZE = 32,
    TYPE_DICT_OFFSET = 288,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    MANAGED_DICT = 24,   /* before an instance */
    MANAGED_VALUES = 32, /* likewise */
    VALUES_HEADER = 8,   /* from 3.13 */
    ATTRIBUTE_LIMIT = 256,
};

/* Python keeps a byte of a file name that is not UTF-8 as a surrogate, at which this stops. */
static char *convert(const char *encoding, struct buffer *characters)
{
    struct buffer text = {0};
    char *input = (char *)characters->bytes;
    size_t room = 2 * characters->size;
    char *output = (char *)buffer_room(&text, room);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter != -1) {
        iconv(converter, &input, &characters->size, &output, &room);
        iconv_close(converter);
    }
    text.size = (size_t)(output - (char *)text.bytes);
    return buffer_take_string(&text);
}

char *python_string(struct python_heap heap, uint64_t object)
{
    static const char *const encodings[8] = {[1] = "ISO-8859-1", [2] = "UCS-2LE", [4] = "UCS-4LE"};
    uint64_t state = memory_cache_number(heap.memory, object + STRING_STATE, 1);
    uint64_t width = state >> 2 & 7;
    if (!(state & STRING_IS_COMPACT) || !encodings[width])
        return NULL;
    size_t size =
        width * MIN(memory_cache_word(heap.memory, object + OBJECT_SIZE), PYTHON_STRING_LIMIT);
    uint64_t start =
        object + (state & STRING_IS_ASCII ? heap.layout->ascii_size : heap.layout->compact_size);
    AUTO(buffer_deinit) struct buffer characters = {0};
    if (!memory_cache_read(heap.memory, start, buffer_room(&characters, size), size))
        return NULL;
    characters.size = size;
    return state & STRING_IS_ASCII ? buffer_take_string(&characters)
                                   : convert(encodings[width], &characters);
}

void python_bytes(struct python_heap heap, uint64_t object, struct buffer *bytes)
{
    uint64_t size = memory_cache_word(heap.memory, object + OBJECT_SIZE);
    if (size <= PYTHON_BYTES_LIMIT &&
        memory_cache_read(heap.memory, object + BYTES_CONTENTS, buffer_room(bytes, size), size))
        bytes->size += size;
}

/* The entries of a PyDictKeysObject: a key and a value, perhaps after a hash. */
struct entries {
    uint64_t first_key, count, stride;
};

static struct entries entries_of(struct python_heap heap, uint64_t keys)
{
    struct memory_cache *memory = heap.memory;
    if (heap.layout->attributes == ATTRIBUTES_IN_DICT) {
        uint64_t slots = memory_cache_word(memory, keys + 8);
        return (struct entries){keys + 40 + slots * (slots <= UINT8_MAX ? 1 : 2) + 8,
                                memory_cache_word(memory, keys + 32), 24};
    }
    uint64_t indices = UINT64_C(1) << (memory_cache_number(memory, keys + 9, 1) & 31);
    uint64_t hash_size = memory_cache_number(memory, keys + 10, 1) ? 0 : 8;
    return (struct entries){keys + 32 + indices + hash_size, memory_cache_word(memory, keys + 24),
                            16 + hash_size};
}

/* `values` is 0 where the entries hold their own. */
static uint64_t look_up(struct python_heap heap, uint64_t keys, uint64_t values, const char *name)
{
    struct entries entries = entries_of(heap, keys);
    for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTE_LIMIT); i++) {
        uint64_t place = entries.first_key + i * entries.stride;
        AUTO_FREE char *key = python_string(heap, memory_cache_word(heap.memory, place));
        if (key && !strcmp(key, name))
            return memory_cache_word(heap.memory, values ? values + 8 * i : place + 8);
    }
    return 0;
}

uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name)
{
    struct memory_cache *memory = heap.memory;
    enum python_attributes kept = heap.layout->attributes;
    uint64_t type = memory_cache_word(memory, object + PYTHON_OBJECT_TYPE), values = 0;
    uint64_t header = kept == ATTRIBUTES_INLINE_VALUES ? VALUES_HEADER : 0;
    uint64_t dict =
        memory_cache_word(memory, kept == ATTRIBUTES_IN_DICT
                                      ? object + memory_cache_word(memory, type + TYPE_DICT_OFFSET)
                                      : object - MANAGED_DICT);
    if (kept == ATTRIBUTES_BESIDE_DICT)
        values = memory_cache_word(memory, object - MANAGED_VALUES);
    else if (kept == ATTRIBUTES_OR_DICT && dict & 1)
        values = dict + 1;
    else if (kept == ATTRIBUTES_INLINE_VALUES && !dict)
        values = object + memory_cache_word(memory, type + TYPE_BASIC_SIZE);
    uint64_t keys =
        memory_cache_word(memory, values ? type + heap.layout->cached_keys : dict + DICT_KEYS);
    if (!values)
        values = memory_cache_word(memory, dict + DICT_VALUES);
    return look_up(heap, keys, values ? values + header : 0, name);
}
