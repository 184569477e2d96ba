/*
 * Letting threads go. Each leaves as soon as it has stopped, and the last of an address space takes
 * footfall's memory out of it. Since that one might exit instead of stopping, the latest to have
 * stopped is held back until another takes its place.
 *
 * A thread in a call that the kernel does not restart waits for all the others. While any is
 * traced, a signal that the program ignores is still sent, and could fail that call with EINTR.
 */
#include "base/clock.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>

#define LAST_OUT_PATIENCE (2 * NS_PER_SECOND)

static void detach(struct guest *guest)
{
    /* If it was killed meanwhile, its end is still to be reported. */
    if (tracee_detach(guest->tid, 0))
        guest_destroy(guest);
}

static void clean_up_through(struct guest *guest)
{
    struct space *space = guest->space;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, guest->tid, NULL, &registers))
        return;
    struct error *error = space_unmap_in_target(space, guest, &registers);
    if (error && error->number != ESRCH)
        recording_add_note(space->translator->session->recording,
                           "process %u keeps some unused memory of footfall's: %s", guest->pid,
                           error->message);
    error_destroy(error);
}

/* Such a thread may be waiting for the one that is held, as after vfork. */
static bool any_will_stop_later(const struct space *space)
{
    vector_for_each(member, &space->guests)
        if (((*member)->mode == GUEST_SUPERVISED && (*member)->lent_memory) ||
            (*member)->errand == ERRAND_LEAVE_LAST)
            return true;
    return false;
}

static bool all_are_held(const struct space *space)
{
    vector_for_each(member, &space->guests)
        if ((*member)->mode != GUEST_HELD)
            return false;
    return true;
}

void space_review(struct space *space)
{
    if (!space->held && !space->has_sleepers)
        return;
    bool is_empty = all_are_held(space);
    if (!is_empty && !any_will_stop_later(space))
        return;
    if (space->held && is_empty)
        clean_up_through(space->held);
    if (space->held)
        detach(TAKE(space->held));
    /* Backwards, since the last takes the place of one that is removed. */
    for (size_t i = space->guests.count; i-- > 0;)
        if (space->guests.items[i]->leaves_late)
            detach(space->guests.items[i]);
    space->has_sleepers = false;
}

void guest_release(struct guest *guest, struct user_regs_struct *registers)
{
    struct space *space = guest->space;
    guest_refresh_name(guest);
    log_close(guest);
    bool is_delicate = restart_is_delicate(registers);
    if (restart_is_pending(registers) && !guest->job_stopped)
        restart_by_kernel(registers);
    ptrace(PTRACE_SETREGS, guest->tid, NULL, registers);
    guest->mode = GUEST_HELD;
    if (!space->leaving && !space->translator->leaving) {
        detach(guest);
        return;
    }
    if (space->held && !space->held->leaves_late)
        detach(space->held);
    space->held = guest;
    guest->leaves_late = is_delicate;
    space->has_sleepers |= is_delicate;
    space_review(space);
}

bool guest_may_leave_last(const struct guest *guest)
{
    const struct translator *translator = guest->space->translator;
    map_for_each(entry, &translator->guests) {
        const struct guest *other = entry->pointer;
        if (guest_is_leaving(other) && other->errand != ERRAND_LEAVE_LAST)
            return translator->leaving &&
                   clock_now() - translator->leaving_since > LAST_OUT_PATIENCE;
    }
    return true;
}

void guest_abandon(struct guest *guest, int signal)
{
    struct space *space = guest->space;
    translator_leave(space->translator,
                     error_create("thread %u has left or damaged its translated code", guest->tid));
    guest->mode = GUEST_HELD;
    log_close(guest);
    if (tracee_detach(guest->tid, signal))
        guest_destroy(guest);
    space_review(space);
}
