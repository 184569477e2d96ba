/* Standard error: errors, notices, and a progress line on terminals. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include <pthread.h>

struct console {
    struct progress progress; /* first, so that the callbacks can find the rest */
    const char *program;      /* "footfall", or the replaced tool's name */
    bool draws;               /* the progress line is wanted, and there is a terminal for it */
    bool line_shown;
    uint64_t start, next_draw;
    pthread_mutex_t lock; /* held while the line or the fields above change */
    pthread_cond_t stop_ticking;
    pthread_t ticker;
    bool ticks;
};

void console_init(struct console *console, const char *program);

/* Takes the progress line away. `progress` is a console's, as in an invocation. */
void console_clear(struct progress *progress);
/* The same, and draws no more. Notices still appear. */
void console_stop_drawing(struct progress *progress);

/* Until output begins, a thread shows the time that has passed whenever footfall computes and
 * reports no progress of its own. Stop it around a fork; that tells whether it was running. */
void console_start_ticking(struct progress *progress);
bool console_stop_ticking(struct progress *progress);

void console_print_error(struct console *console, const struct error *error);
