/* Standard error: errors, notices, and a progress line on terminals. */
#pragma once

#include "base/error.h"
#include "base/progress.h"

struct console {
    struct progress progress; /* first, so that the callbacks can find the rest */
    const char *program;      /* "footfall", or the replaced tool's name */
    bool draws;               /* the progress line is wanted, and there is a terminal for it */
    bool line_shown;
    uint64_t next_draw;
};

void console_init(struct console *console, const char *program);

/* Takes the progress line away. `progress` is a console's, as in an invocation. */
void console_clear(struct progress *progress);
/* The same, and draws no more. Notices still appear. */
void console_stop_drawing(struct progress *progress);

void console_print_error(struct console *console, const struct error *error);
