/*
 * QEMU's clock runs on while it steps, so a timer that leaves real firmware thousands of
 * instructions between ticks can leave a stepped one none: it would never get out of the handler.
 * Once that shows, interrupts are held back for a while after each, for longer until it gets on.
 */
#pragma once

#include "capture/remote/step/fetcher.h"

/* All zeroes to begin with. */
struct interrupt_delay {
    uint64_t steps;
    uint64_t last_interrupt, last_return; /* as `steps` was then */
    uint64_t interrupted, landing;        /* where the last handler came in, and went back to */
    bool lands_again;                     /* the one before it did too */
    unsigned starved; /* interrupts in a row that came as soon as a handler had ended */
    uint64_t hold;    /* steps; 0 until it is needed */
};

/* Tell it of each step, which left `from` and came to `next`. */
void interrupt_delay_watch(struct interrupt_delay *delay, const struct fetcher *fetcher,
                           const struct remote_instruction *from,
                           const struct remote_instruction *next);

/* Call it before each step. A CPU that sleeps `may_wait` for an interrupt, and must get it. */
MUST_CHECK struct error *interrupt_delay_apply(struct interrupt_delay *delay,
                                               struct remote_target *target, bool may_wait);
