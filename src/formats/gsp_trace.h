/* A line of one of gsp's traces. */
#pragma once

#include "formats/lines.h"
#include <string.h>

static inline bool gsp_parse_address(const char *line, uint64_t *address)
{
    const char *next = lines_skip_spaces(line);
    if (!strncasecmp(next, "0x", 2))
        next += 2;
    return lines_take_number(&next, 16, address) && !next[strspn(next, " \t\r\n")];
}
