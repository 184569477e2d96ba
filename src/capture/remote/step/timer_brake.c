#include "capture/remote/step/timer_brake.h"

enum {
    HURRIED_LIMIT = 16,
    SOON_STEPS = 200,
    HELD_STEPS = 1000
};

void timer_brake_note_interrupt(struct timer_brake *brake)
{
    brake->hurried = brake->steps - brake->last_interrupt < SOON_STEPS ? brake->hurried + 1 : 0;
    brake->last_interrupt = brake->steps;
}

struct error *timer_brake_apply(struct timer_brake *brake, struct remote_target *target,
                                bool may_wait)
{
    brake->steps++;
    if (!brake->engaged && brake->hurried >= HURRIED_LIMIT &&
        target->stub.initial_step_mask & STEP_WITHOUT_TIMERS) {
        brake->engaged = true;
        recording_add_note(target->session->recording,
                           "interrupts came too fast to step between them, so QEMU's timers were "
                           "held for %d instructions after each; --qemu does not need that",
                           HELD_STEPS);
    }
    bool holds = brake->engaged && !may_wait && brake->steps - brake->last_interrupt < HELD_STEPS;
    return stub_set_step_mask(&target->stub, holds ? STEP_WITHOUT_TIMERS : 0);
}
