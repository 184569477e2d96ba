/* A perf map or a jitdump file. */
#include "binary/jit/jit_formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(jit_table_deinit) struct jit_table table = {0};
    AUTO(jitdump_parser_deinit) struct jitdump_parser parser = {0};
    if (!size)
        return 0;
    size_t done = jitdump_parse(&parser, &table, bytes, size / 2, 1);
    jitdump_parse(&parser, &table, bytes + done, size - done, 2);
    perf_map_parse(&table, bytes, size, 3);
    vector_for_each(entry, &table.entries) {
        uint64_t last = entry->address + entry->size - 1;
        if (!jit_table_find(&table, last, entry->time).current)
            abort();
        jit_table_line(&table, entry, last);
    }
    return 0;
}
