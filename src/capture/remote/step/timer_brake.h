/*
 * QEMU's clock runs on while it steps, so a timer that leaves real firmware thousands of
 * instructions between ticks can leave a stepped one none: it would never get out of the handler.
 * Once that shows, QEMU's timers are held back for a while after each interrupt. Interrupts that
 * the firmware itself raises still come at once.
 */
#pragma once

#include "capture/remote/target.h"

/* All zeroes to begin with. */
struct timer_brake {
    uint64_t steps, last_interrupt;
    unsigned hurried; /* interrupts in a row that came soon after the one before */
    bool engaged;
};

void timer_brake_note_interrupt(struct timer_brake *brake);

/* Call it before each step. One that `may_wait` for an interrupt needs the timers. */
MUST_CHECK struct error *timer_brake_apply(struct timer_brake *brake, struct remote_target *target,
                                           bool may_wait);
