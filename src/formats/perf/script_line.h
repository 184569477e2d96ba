/* The two kinds of line in `perf script` text, whichever fields were asked for with -F. */
#pragma once

#include "base/common.h"

/* Part of a line. */
struct script_text {
    const char *start;
    size_t length;
};

/* "sshd 81/82 [003] 12.500000: 1000 cycles:u: REST" */
struct script_header {
    struct script_text command, event;
    uint32_t pid, tid;
    uint64_t cpu, time, period;
    bool has_cpu, has_time, has_period;
    const char *rest; /* a tracepoint's fields, or the only frame */
};

/* "7f443cc6f090 _start+0x10 (/lib/ld.so)" */
struct script_frame {
    uint64_t address;
    struct script_text symbol, module;
    bool inlined;
};

bool script_parse_header(const char *line, struct script_header *header);
bool script_parse_frame(const char *line, struct script_frame *frame);

/* "file.c:12", which -F +srcline puts under a frame. */
bool script_parse_source(const char *line, struct script_text *file, uint32_t *number);
