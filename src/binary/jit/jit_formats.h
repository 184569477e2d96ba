/*
 * The two files in which JITs name their code. Each parser takes whatever has been written so far,
 * adds its whole lines or records to a table, and tells how many bytes it is done with. `time` is
 * for entries that carry none.
 */
#pragma once

#include "binary/jit/jit_table.h"

/* Lines of "START SIZE NAME", the numbers in hexadecimal. Other lines are skipped. */
size_t perf_map_parse(struct jit_table *table, const uint8_t *bytes, size_t size, uint64_t time);

/* All zeroes before the first byte. */
struct jitdump_parser {
    bool has_header, big_endian;
    bool cycle_times; /* its times are from the CPU's counter, and of no use here */
    bool failed;
    struct map latest; /* an address -> how many entries there were once the last began there */
    struct buffer line_record; /* it comes before the code that it describes */
};

size_t jitdump_parse(struct jitdump_parser *parser, struct jit_table *table, const uint8_t *bytes,
                     size_t size, uint64_t time);
void jitdump_parser_deinit(struct jitdump_parser *parser);
