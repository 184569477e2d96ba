#include "capture/trace/step/step_hiding.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <ucontext.h>

#define TRAP_SIGNAL (UINT64_C(1) << (SIGTRAP - 1))

static void keep_signal_mask(struct stepped_thread *thread, enum motion motion)
{
    /* The mask changes only in the kernel, which a thread does not enter by a step. */
    uint64_t mask;
    bool steps = motion == MOTION_STEP;
    if ((steps ? thread->motion == MOTION_STEP : !thread->blocks_traps) ||
        ptrace(PTRACE_GETSIGMASK, thread->tracked->tid, sizeof(mask), &mask))
        return;
    thread->blocks_traps = steps && mask & TRAP_SIGNAL;
    mask = steps ? mask & ~TRAP_SIGNAL : mask | TRAP_SIGNAL;
    if (thread->blocks_traps || !steps)
        ptrace(PTRACE_SETSIGMASK, thread->tracked->tid, sizeof(mask), &mask);
}

#ifdef __x86_64__

#include <asm/processor-flags.h>

enum {
    PUSHF = 0x9c,
    OPERAND_SIZE = 0x66,
    REX_W = 0x48,
};

static void clear_flag_at(uint32_t tid, uint64_t address)
{
    long word = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
    if (word != -1 && word & X86_EFLAGS_TF)
        ptrace(PTRACE_POKEDATA, tid, address, word & ~(long)X86_EFLAGS_TF);
}

void step_hiding_note_stop(const struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    bool has_prefix = thread->bytes[0] == OPERAND_SIZE ||
                      (thread->bytes[0] == REX_W && thread->isa == ISA_X86_64);
    uint8_t opcode = thread->bytes[has_prefix];
    struct user_regs_struct registers;
    if (thread->motion != MOTION_STEP || opcode != PUSHF ||
        ptrace(PTRACE_GETREGS, tid, NULL, &registers))
        return;
    if (registers.rip != thread->pc)
        clear_flag_at(tid, registers.rsp);
}

/* From a popf or an iret on, and for as long as one step follows another, the kernel takes the flag
 * for the program's own. It then leaves it set. */
static void clear_flag(uint32_t tid)
{
    size_t place = offsetof(struct user, regs.eflags);
    long flags = ptrace(PTRACE_PEEKUSER, tid, place, NULL);
    if (flags != -1 && flags & X86_EFLAGS_TF)
        ptrace(PTRACE_POKEUSER, tid, place, flags & ~(long)X86_EFLAGS_TF);
}

/* For the same reason, the flag may be saved in the frame of a signal. */
void step_hiding_note_handler(const struct stepped_thread *thread)
{
    if (thread->isa == ISA_X86_64)
        clear_flag_at(thread->tracked->tid, thread->stack_pointer + sizeof(uint64_t) +
                                                offsetof(ucontext_t, uc_mcontext.gregs[REG_EFL]));
}

#else /* The engine refuses to start on other CPUs. */

static void clear_flag(uint32_t tid)
{
}

void step_hiding_note_stop(const struct stepped_thread *thread)
{
}

void step_hiding_note_handler(const struct stepped_thread *thread)
{
}

#endif

void step_hiding_prepare(struct stepped_thread *thread, enum motion motion)
{
    keep_signal_mask(thread, motion);
    if (thread->motion == MOTION_STEP && motion != MOTION_STEP)
        clear_flag(thread->tracked->tid);
}
