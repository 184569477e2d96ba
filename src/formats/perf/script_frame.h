/* The frames in `perf script` text. */
#pragma once

#include "formats/perf/script_header.h"

/* "7f443cc6f090 _start+0x10 (/lib/ld.so)" */
struct script_frame {
    uint64_t address;
    size_t width;                      /* of the address, with all that is before it */
    struct script_text symbol, module; /* empty where perf says [unknown] */
    bool has_symbol_field, inlined;
};

/* A line of a call chain. */
bool script_parse_frame(const char *line, struct script_frame *frame);

/* The one frame of a sample without a call chain, among the other fields of its line. */
bool script_find_frame(const char *line, const struct script_header *header,
                       struct script_frame *frame);

/* "file.c:12", which -F +srcline puts under a frame. */
bool script_parse_source(const char *line, struct script_text *file, uint32_t *number);
