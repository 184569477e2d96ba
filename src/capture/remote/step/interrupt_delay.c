#include "capture/remote/step/interrupt_delay.h"

#include "capture/remote/step/run_plan.h"

enum {
    STARVED_LIMIT = 3,
    SOON_STEPS = 32,
    FIRST_HOLD = 1000,
    LONGEST_HOLD = 256 * FIRST_HOLD
};

static void lengthen(struct interrupt_delay *delay, struct session *session)
{
    if (!delay->hold)
        recording_add_note(session->recording, "interrupts came too fast to step between them, so "
                                               "some were delayed; --qemu does not need that");
    if (delay->hold == 8 * (uint64_t)FIRST_HOLD)
        progress_notice(session->progress, "the target hardly gets out of its interrupt handlers: "
                                           "start QEMU with `-icount 0`, or use --qemu");
    delay->hold = delay->hold ? MIN(2 * delay->hold, LONGEST_HOLD) : FIRST_HOLD;
    delay->starved = 0;
}

/* Whether a step that went where its instruction does not name looks like an interrupt. */
static bool enters_handler(const struct interrupt_delay *delay, const struct fetcher *fetcher,
                           const struct remote_instruction *from,
                           const struct remote_instruction *next)
{
    bool is_stuck = from->address == delay->landing && delay->lands_again;
    if (!instruction_goes_anywhere(&from->decoded))
        return from->decoded.kind != INSTRUCTION_SYSTEM_CALL || is_stuck;
    return u64_vector_contains(&fetcher->target->images.vector_table, next->address) ||
           (is_stuck && !fetcher_follows_call(fetcher, next));
}

void interrupt_delay_watch(struct interrupt_delay *delay, const struct fetcher *fetcher,
                           const struct remote_instruction *from,
                           const struct remote_instruction *next)
{
    if (!fetcher->target->stub.initial_step_mask ||
        remote_instruction_leads_to(from, next->address))
        return;
    bool enters = enters_handler(delay, fetcher, from, next);
    /* A Cortex-M returns as a function does, and may go straight on into the next handler. */
    if (from->decoded.kind == INSTRUCTION_EXCEPTION_RETURN ||
        (fetcher->target->images.is_cortex_m && from->decoded.kind == INSTRUCTION_RETURN &&
         (enters || next->address == delay->interrupted))) {
        delay->last_return = delay->steps;
        delay->lands_again = delay->landing == next->address;
        delay->landing = next->address;
    }
    if (!enters)
        return;
    delay->starved = delay->steps - delay->last_return < SOON_STEPS ? delay->starved + 1 : 0;
    delay->last_interrupt = delay->steps;
    delay->interrupted = from->address;
    if (delay->starved == STARVED_LIMIT)
        lengthen(delay, fetcher->target->session);
}

struct error *interrupt_delay_apply(struct interrupt_delay *delay, struct remote_target *target,
                                    bool may_wait)
{
    /* A Cortex-M promises to take at once an interrupt that its code raises, and an RTOS relies on
     * that. So there only the timers are held, which QEMU does reliably only under -icount. */
    unsigned mask =
        STEP_WITHOUT_TIMERS | (target->images.is_cortex_m ? 0 : STEP_WITHOUT_INTERRUPTS);
    delay->steps++;
    bool holds = !may_wait && delay->steps - delay->last_interrupt < delay->hold;
    return stub_set_step_mask(&target->stub, holds ? mask : 0);
}
