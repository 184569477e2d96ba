#include "capture/runtime/hotspot_names.h"

#include "base/buffer.h"
#include "base/memory.h"
#include <string.h>

enum {
    NAME_LIMIT = 1 << 20
};

void hotspot_names_deinit(struct hotspot_names *names)
{
    map_for_each(entry, &names->functions) {
        struct runtime_function *function = entry->pointer;
        free(function->name);
        free(function);
    }
    map_deinit(&names->functions);
}

/* Takes the name. */
static const struct runtime_function *add(struct hotspot_names *names, uint64_t key, char *name)
{
    struct runtime_function *function = MEMORY_NEW(struct runtime_function);
    function->name = name;
    return map_add(&names->functions, key)->pointer = function;
}

const struct runtime_function *hotspot_name_stub(struct hotspot_names *names, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name));
    return map_pointer(&names->functions, key) ?: add(names, key, string_copy(name));
}

/* The caller frees it. */
static char *read_symbol(struct memory_cache *memory, const struct hotspot_layout *layout,
                         uint64_t symbol)
{
    size_t length = memory_cache_number(memory, symbol + layout->symbol_length, sizeof(uint16_t));
    char *text = memory_allocate(length + 1, 1);
    memory_cache_read(memory, symbol + layout->symbol_body, text, length);
    return text;
}

/* Appends the type at the start of a descriptor, without its package, and gives what follows. */
static const char *append_type(struct buffer *text, const char *descriptor)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float",
                                             "int",  "long", "short",  "boolean"};
    size_t dimensions = strspn(descriptor, "[");
    const char *type = descriptor + dimensions, *end = type + (*type != '\0');
    const char *letter = *type ? strchr(letters, *type) : NULL;
    if (letter) {
        buffer_append_string(text, primitives[letter - letters]);
    } else if (*type) {
        size_t length = strcspn(type + 1, ";");
        const char *slash = memrchr(type + 1, '/', length) ?: type;
        end = type + 1 + length;
        buffer_append(text, slash + 1, (size_t)(end - slash - 1));
        end += *end == ';';
    }
    while (dimensions--)
        buffer_append_string(text, "[]");
    return end;
}

static char *compose(const char *class, const char *name, const char *signature)
{
    struct buffer text = {0};
    for (const char *letter = class; *letter; letter++)
        buffer_append_byte(&text, *letter == '/' ? '.' : (uint8_t)*letter);
    buffer_printf(&text, ".%s(", name);
    for (const char *next = signature + 1; *next && *next != ')';) {
        if (next != signature + 1)
            buffer_append_string(&text, ", ");
        next = append_type(&text, next);
    }
    buffer_append_byte(&text, ')');
    return buffer_take_string(&text);
}

const struct runtime_function *hotspot_name_method(struct hotspot_names *names,
                                                   struct memory_cache *memory,
                                                   const struct hotspot_layout *layout,
                                                   uint64_t method)
{
    memory->failed = false;
    uint64_t constant = memory_cache_word(memory, method + layout->method_constant);
    uint64_t key = hash_pair(hash_pair(method, constant),
                             memory_cache_word(memory, constant + layout->constant_name));
    const struct runtime_function *known = map_pointer(&names->functions, key);
    if (known || memory->failed || names->functions.count >= NAME_LIMIT)
        return known;

    uint64_t pool = memory_cache_word(memory, constant + layout->constant_pool);
    uint64_t holder = memory_cache_word(memory, pool + layout->pool_holder);
    uint64_t entries = pool + layout->pool_size;
    uint64_t name_index =
        memory_cache_number(memory, constant + layout->constant_name, sizeof(uint16_t));
    uint64_t signature_index =
        memory_cache_number(memory, constant + layout->constant_signature, sizeof(uint16_t));
    AUTO_FREE char *class =
        read_symbol(memory, layout, memory_cache_word(memory, holder + layout->class_name));
    AUTO_FREE char *name =
        read_symbol(memory, layout, memory_cache_word(memory, entries + 8 * name_index));
    AUTO_FREE char *signature =
        read_symbol(memory, layout, memory_cache_word(memory, entries + 8 * signature_index));
    if (memory->failed || !*class || !*name || *signature != '(')
        return NULL;
    return add(names, key, compose(class, name, signature));
}
