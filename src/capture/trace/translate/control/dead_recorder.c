/*
 * Attaching to a process whose earlier recorder was killed. Its threads still have that recorder's
 * %gs base, and those that have been blocked ever since are still in its runtime.
 */
#include "capture/process/target_memory.h"
#include "capture/trace/translate/control/translator.h"

static bool read_whole(const struct guest *guest, uint64_t address, void *bytes, size_t size)
{
    return target_memory_read(guest->tid, address, bytes, size) == size;
}

/* Takes a thread out of the old runtime, if it is in a system call there. */
static bool leave_old_call(const struct guest *guest, const struct shared_state *state,
                           struct user_regs_struct *registers)
{
    uint64_t mapping[2];
    if (!read_whole(guest, state->control + CONTROL_START, mapping, sizeof(mapping)) ||
        registers->rip < mapping[0] || registers->rip >= mapping[1] || !state->in_kernel ||
        (int64_t)registers->orig_rax < 0 || state->written)
        return false;
    registers->rcx = registers->rip = state->pc + SYSTEM_CALL_LENGTH;
    registers->rdx = state->rdx;
    registers->r10 = state->r10;
    return true;
}

bool leftovers_remove(const struct guest *guest, struct user_regs_struct *registers)
{
    struct shared_state state;
    if (registers->gs_base % PAGE_BYTES != STATE_PLACE_IN_PAGE)
        return true;
    /* A child of such a process has the base but not the memory. */
    if (read_whole(guest, registers->gs_base, &state, sizeof(state))) {
        if ((state.self & ~(uint64_t)STATE_ABANDONED) != registers->gs_base)
            return true;
        /* Anywhere else it is about to go native, or in a handler that will return there. */
        if (!(state.self & STATE_ABANDONED) && !leave_old_call(guest, &state, registers))
            return false;
    }
    registers->gs_base = 0;
    return true;
}
