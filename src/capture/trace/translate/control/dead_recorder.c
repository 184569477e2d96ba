#include "capture/trace/translate/control/dead_recorder.h"

#include "capture/process/call_remainder.h"
#include "capture/process/target_memory.h"
#include "capture/trace/translate/code/layout.h"

static bool read_whole(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    return target_memory_read(tid, address, bytes, size) == size;
}

/* Takes a thread out of the old runtime, if it is in a system call there. */
static bool leave_old_call(uint32_t tid, const struct shared_state *state,
                           struct user_regs_struct *registers)
{
    uint64_t mapping[2];
    if (!read_whole(tid, state->control + offsetof(struct space_control, start), mapping,
                    sizeof(mapping)) ||
        registers->rip < mapping[0] || registers->rip >= mapping[1] || !state->in_kernel ||
        (int64_t)registers->orig_rax < 0)
        return false;
    registers->rcx = registers->rip = state->pc + SYSTEM_CALL_LENGTH;
    return true;
}

bool dead_recorder_undo(uint32_t tid, struct user_regs_struct *registers)
{
    struct shared_state state;
    if (registers->gs_base % PAGE_SIZE != STATE_PLACE_IN_PAGE)
        return true;
    /* A child of such a process has the base but not the memory. */
    if (read_whole(tid, registers->gs_base, &state, sizeof(state))) {
        if ((state.self & ~(uint64_t)STATE_ABANDONED) != registers->gs_base)
            return true;
        /* Anywhere else it is about to go native, or in a handler that will return there. */
        if (!(state.self & STATE_ABANDONED) && !leave_old_call(tid, &state, registers))
            return false;
    }
    registers->gs_base = 0;
    return true;
}
