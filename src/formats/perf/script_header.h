/* The line that begins a sample in `perf script` text, whichever fields were asked for with -F. */
#pragma once

#include "formats/perf/script_word.h"

/* "sshd 81/82 [003] 12.500000: 1000 cycles:u: REST" */
struct script_header {
    struct script_text command, event;
    uint32_t pid, tid;
    uint64_t cpu, time, period;
    bool has_task, has_cpu, has_time, has_period;
    bool has_fields;  /* besides the command */
    bool is_padded;   /* the command is, as it is where no call chain follows */
    const char *rest; /* a tracepoint's fields, addresses, the only frame */
};

enum {
    SCRIPT_SHAPE_COUNT = 1 << 6
};

/* Which fields a header has, as a number below SCRIPT_SHAPE_COUNT; 0 if it has none. */
unsigned script_header_shape(const struct script_header *header);

/* Every field is optional, so any line gives a result, if only one in which all is `rest`. Of
 * several readings, one with the file's `usual_shape` is preferred, unless that is 0. */
struct script_header script_parse_header(const char *line, unsigned usual_shape);
