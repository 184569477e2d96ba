#include "capture/trace/translate/control/release.h"

#include "base/clock.h"
#include "capture/process/call_remainder.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/call_resumption.h"
#include "capture/trace/translate/control/thread_trace.h"
#include <errno.h>
#include <sys/ptrace.h>

#define LAST_OUT_PATIENCE (2 * NS_PER_SECOND)

static void detach(struct translated_thread *thread)
{
    if (thread->leaves_late) /* less is left of its timeout by now */
        interrupted_call_resume(thread->tid, 0);
    /* If it was killed meanwhile, its end is still to be reported. */
    if (tracee_detach(thread->tid, 0))
        space_remove_thread(thread);
}

static void clean_up_through(struct translated_thread *thread)
{
    struct translated_space *space = thread->space;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers))
        return;
    struct error *error = space_unmap_in_target(thread, &registers);
    if (error && error->number != ESRCH)
        recording_add_note(space_recording(space),
                           "process %u keeps some unused memory of footfall's: %s", thread->pid,
                           error->message);
    error_destroy(error);
}

/* Such a thread may be waiting for the one that is held, as after vfork. */
static bool any_will_stop_later(const struct translated_space *space)
{
    vector_for_each(member, &space->threads)
        if (((*member)->mode == THREAD_SUPERVISED && (*member)->call.lent_memory) ||
            (*member)->action == ACTION_LEAVE_LAST)
            return true;
    return false;
}

static bool all_are_held(const struct translated_space *space)
{
    vector_for_each(member, &space->threads)
        if ((*member)->mode != THREAD_HELD)
            return false;
    return true;
}

void release_held_threads(struct translated_space *space)
{
    if (!space->held && !space->has_late_leavers)
        return;
    bool is_empty = all_are_held(space);
    if (!is_empty && !any_will_stop_later(space))
        return;
    if (space->held && is_empty)
        clean_up_through(space->held);
    if (space->held)
        detach(TAKE(space->held));
    /* Backwards, since the last takes the place of one that is removed. */
    for (size_t i = space->threads.count; i-- > 0;)
        if (space->threads.items[i]->leaves_late)
            detach(space->threads.items[i]);
    space->has_late_leavers = false;
}

static bool stands_before_timed_call(const struct translated_thread *thread,
                                     const struct user_regs_struct *registers)
{
    static const uint8_t system_call[SYSTEM_CALL_LENGTH] = {0x0f, 0x05};
    uint8_t code[SYSTEM_CALL_LENGTH];
    return call_may_time_out((int64_t)registers->rax) &&
           source_peek(&thread->space->source, registers->rip, code, sizeof(code)) &&
           !memcmp(code, system_call, sizeof(code));
}

void release_thread(struct translated_thread *thread, struct user_regs_struct *registers)
{
    struct translated_space *space = thread->space;
    thread_refresh_name(thread);
    log_close(&thread->log);
    bool leaves_late = resumption_apply(thread, registers) == CALL_RESUMED ||
                       stands_before_timed_call(thread, registers);
    ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
    thread->mode = THREAD_HELD;
    if (!space->leaving && !space->tracer->leaving) {
        detach(thread);
        return;
    }
    if (space->held && !space->held->leaves_late)
        detach(space->held);
    space->held = thread;
    thread->leaves_late = leaves_late;
    space->has_late_leavers |= leaves_late;
    release_held_threads(space);
}

bool release_may_be_last(const struct translated_thread *thread)
{
    const struct tracer *tracer = thread->space->tracer;
    map_for_each(entry, &tracer->threads) {
        const struct translated_thread *other = entry->pointer;
        if (thread_is_leaving(other) && other->action != ACTION_LEAVE_LAST)
            return tracer->leaving && clock_now() - tracer->leaving_since > LAST_OUT_PATIENCE;
    }
    return true;
}

void release_lost_thread(struct translated_thread *thread, int signal)
{
    struct translated_space *space = thread->space;
    tracer_leave(space->tracer,
                 error_create("thread %u has left or damaged its translated code", thread->tid));
    thread->mode = THREAD_HELD;
    log_close(&thread->log);
    if (tracee_detach(thread->tid, signal))
        space_remove_thread(thread);
    release_held_threads(space);
}
