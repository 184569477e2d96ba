#include "capture/trace/generated_names.h"

#include "binary/jit/jit.h"
#include "recording/naming/module_binary.h"

void generated_names_follow(struct generated_names *names, const struct recording *recording,
                            module_id module)
{
    if (module == names->module || recording->modules.items[module].kind != MODULE_ANONYMOUS)
        return;
    *names = (struct generated_names){names->binaries, module, module_jit_key(recording, module)};
    generated_names_refresh(names, true);
}

/* With what was written until `time`. NULL if there is no JIT. */
static const struct jit_table *table_until(const struct generated_names *names, uint64_t time)
{
    struct jit *jit =
        names->module ? jit_registry_find(binaries_jits(names->binaries), names->key) : NULL;
    return jit ? jit_read_until(jit, time) : NULL;
}

void generated_names_refresh(const struct generated_names *names, bool thoroughly)
{
    const struct jit_table *table = table_until(names, 0);
    if (table && (thoroughly || table->entries.count))
        table_until(names, UINT64_MAX);
}

struct trace_place generated_names_place(const struct generated_names *names, module_id module,
                                         uint64_t address, uint64_t bias, uint64_t shift)
{
    /* A shift is found by its bias, which an alias would change. */
    const struct jit_table *table =
        module == names->module && !shift ? table_until(names, 0) : NULL;
    uint64_t in_module = table ? jit_table_alias(table, address - bias) : address - bias;
    return (struct trace_place){module, in_module, address - shift - in_module};
}

bool generated_names_next_replaced(struct generated_names *names, struct address_range *range)
{
    const struct jit_table *table = table_until(names, 0);
    while (table && names->entries_seen < table->entries.count) {
        const struct jit_entry *entry = &table->entries.items[names->entries_seen++];
        *range = (struct address_range){entry->address, entry->address + entry->size};
        if (jit_table_alias(table, range->start) != range->start ||
            jit_table_alias(table, range->end - 1) != range->end - 1)
            return true;
    }
    return false;
}
