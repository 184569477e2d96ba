#include "recording/trace/function_keys.h"

#include "binary/symbols/symbols.h"
#include "recording/naming/module_binary.h"
#include <string.h>

void function_keys_deinit(struct function_keys *keys)
{
    map_deinit(&keys->modules);
}

static struct binary *binary_of(struct function_keys *keys, module_id module)
{
    struct binary *binary = map_pointer(&keys->modules, module);
    if (keys->binaries && !map_find(&keys->modules, module)) {
        error_discard(module_open_binary(keys->recording, keys->binaries, module, &binary));
        map_add(&keys->modules, module)->pointer = binary;
    }
    return binary;
}

struct block_function function_keys_find(struct function_keys *keys,
                                         const struct trace_block *block)
{
    struct binary *binary = binary_of(keys, block->module);
    const struct symbol *symbol = binary ? binary_function_at(binary, block->address) : NULL;
    if (!symbol)
        return (struct block_function){0};
    const char *part = strstr(symbol->name, ".cold");
    size_t length = part ? (size_t)(part - symbol->name) : strlen(symbol->name);
    uint32_t key = (uint32_t)hash_pair(block->module, hash_bytes(symbol->name, length));
    return (struct block_function){key | 1, symbol->address == block->address};
}
