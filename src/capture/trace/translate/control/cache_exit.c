#include "capture/trace/translate/control/cache_exit.h"

#include "capture/trace/translate/control/call_resumption.h"
#include "capture/trace/translate/control/code_changes.h"
#include "capture/trace/translate/control/thread_trace.h"

bool cache_exit_locate(const struct translated_thread *thread, struct user_regs_struct *registers,
                       struct position *position)
{
    const struct shared_state state = *thread->state;
    return position_of_stopped(&thread->space->cache, &state, registers, position);
}

enum trace_entry cache_exit_complete(struct translated_thread *thread,
                                     struct user_regs_struct *registers,
                                     const struct position *position)
{
    const struct shared_state *state = thread->state;
    if (position->frame_patched)
        source_poke(&thread->space->source, registers->rsp + SIGNAL_FRAME_PC, &state->frame_pc,
                    sizeof(state->frame_pc));
    if (position->standing == STANDING_AFTER_CALL) {
        code_changes_note_call(thread, state->call_number, registers);
        resumption_prepare(thread, registers);
    }
    thread->mode = THREAD_OUTSIDE;
    return thread_trace_settle(thread, position, registers->rsp);
}
