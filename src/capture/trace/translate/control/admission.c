#include "capture/trace/translate/control/admission.h"

#include "capture/process/call_trampoline.h"
#include "capture/process/target_memory.h"
#include "capture/trace/translate/control/call_resumption.h"
#include "capture/trace/translate/control/dead_recorder.h"
#include "capture/trace/translate/control/dispatch.h"
#include "capture/trace/translate/control/release.h"
#include "capture/trace/translate/control/thread_trace.h"
#include "capture/trace/translate/control/timing.h"
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    POSTPONEMENT_LIMIT = 40,
    CODE_SEGMENT_64 = 0x33
};

static bool is_in_rseq(const struct translated_thread *thread)
{
    enum {
        GET_RSEQ_CONFIGURATION = 0x420f,
        CURRENT_SEQUENCE_OFFSET = 8
    };
    uint64_t configuration[3] = {0}, sequence = 0; /* first comes the address of its rseq area */
    if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration),
                configuration) > 0)
        target_memory_read(thread->tid, configuration[0] + CURRENT_SEQUENCE_OFFSET, &sequence,
                           sizeof(sequence));
    return sequence;
}

static struct error *prepare(struct translated_thread *thread,
                             const struct user_regs_struct *registers)
{
    struct translated_space *space = thread->space;
    if (registers->cs != CODE_SEGMENT_64)
        return error_remedy(error_create("it is a 32-bit program"), "use --engine step");
    if (registers->gs_base || registers->gs)
        return error_remedy(error_create("it uses the %%gs register"), "use --engine step");
    if (thread->state)
        return NULL;
    if (!space->translation.without_rseq && is_in_rseq(thread))
        return dispatch_rseq_error();
    if (space->source.memory < 0)
        TRY(source_open(&space->source, thread->tid));
    if (!space->filters_known) {
        TRY(filters_read(&space->filters, thread->tid));
        space->filters_known = true;
        if (!filters_allow_runtime(&space->filters))
            return error_create("its seccomp filter forbids futex or restart_syscall");
    }
    return space_give_slot(thread, registers);
}

/* A thread that was killed meanwhile is no cause to give up on the others. */
static void check_and_prepare(struct translated_thread *thread,
                              const struct user_regs_struct *registers)
{
    struct tracer *tracer = thread->space->tracer;
    struct error *error = prepare(thread, registers);
    if (error && error->number == ESRCH) {
        error_destroy(error);
    } else if (error) {
        space_give_up(thread, error);
    } else if (!tracer_session(tracer)->begun) {
        error = translator_begin(tracer->translator);
        if (error && tracer_session(tracer)->request->target == TARGET_COMMAND)
            kill((pid_t)thread->pid, SIGKILL);
        if (error)
            tracer_leave(tracer, error);
    }
}

/* The kernel will restart the call from the runtime, or fail it there if a handler runs first. */
static bool admit_in_call(struct translated_thread *thread, struct user_regs_struct *registers,
                          struct trace_arrival arrival)
{
    struct shared_state *state = thread->state;
    if (!dispatch_into_call(thread, registers->rip - SYSTEM_CALL_LENGTH, registers->orig_rax,
                            arrival))
        return false;
    state->rax = state->call_number = registers->orig_rax;
    timing_note_restart(thread);
    registers->rip = thread->space->cache.address + runtime_offset(runtime_returned);
    return true;
}

static void enter_cache(struct translated_thread *thread, struct user_regs_struct *registers,
                        struct trace_arrival arrival)
{
    thread->mode = THREAD_IN_CACHE;
    thread->state->in_kernel = thread->state->asleep = 0;
    position_save_registers(thread->state, registers);
    bool in_call = interrupted_call_will_restart(registers);
    if (!in_call || !admit_in_call(thread, registers, arrival)) {
        if (in_call) {
            interrupted_call_rewind(registers);
            thread->state->rax = registers->rax;
        }
        if (!in_call && arrival.entry == ENTRY_KERNEL)
            timing_stamp_system_call(thread, registers->rax);
        thread->state->asking = thread->state->ends_pause = 1;
        dispatch_to(thread, registers->rip, arrival);
        registers->rip = thread->space->cache.address + runtime_offset(runtime_wait);
    }
    registers->gs_base = thread->space->memory.slots.items[thread->slot].remote;
}

/* It stays outside until the call at `pc` is over, and then arrives from the kernel. */
static void await_end_of_call(struct translated_thread *thread, uint64_t pc,
                              struct trace_arrival arrival)
{
    thread->mode = THREAD_FINISHING;
    thread->call = (struct supervised_call){0};
    if (arrival.entry == ENTRY_START || arrival.entry == ENTRY_GAP)
        thread_trace_arrive(thread, arrival, pc);
    thread_trace_stand(thread, pc);
}

/* Its trace needs to see the program's own place, and the unwinder reads that from the thread. */
static void leave_trampoline(struct translated_thread *thread, struct user_regs_struct *registers)
{
    if (call_trampoline_leave(thread->tid, registers, &thread->resumption.began))
        ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
}

void admit_thread(struct translated_thread *thread, struct user_regs_struct *registers,
                  struct trace_arrival arrival)
{
    thread->mode = THREAD_OUTSIDE;
    thread->action = ACTION_NONE;
    thread->parked = false;
    if (!thread_is_leaving(thread) && !thread->state &&
        !dead_recorder_undo(thread->tid, registers) &&
        thread->postponements++ < POSTPONEMENT_LIMIT) {
        thread->action = ACTION_READMIT;
        thread_resume(thread, 0);
        return;
    }
    if (!thread_is_leaving(thread))
        check_and_prepare(thread, registers);
    if (thread_is_leaving(thread)) {
        if (arrival.entry == ENTRY_HANDLER || arrival.entry == ENTRY_SIGRETURN)
            thread_trace_arrive(thread, arrival, registers->rip);
        release_thread(thread, registers);
        return;
    }
    if (!thread->state)
        return; /* its end will be reported next */
    leave_trampoline(thread, registers);
    thread_trace_follow_filter(thread, &arrival);
    arrival.stack_pointer = registers->rsp;
    uint64_t pc = registers->rip;
    resumption_apply(thread, registers);
    if (registers->rip == pc)
        enter_cache(thread, registers, arrival);
    else
        await_end_of_call(thread, pc, arrival);
    ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
    thread_resume(thread, 0);
}
