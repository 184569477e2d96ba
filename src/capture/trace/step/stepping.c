#include "capture/trace/step/stepping.h"

#include "base/clock.h"
#include "capture/process/call_remainder.h"
#include "capture/process/interrupted_call.h"
#include "capture/process/procfs.h"
#include "capture/process/target_memory.h"
#include "capture/trace/step/step_hiding.h"
#include "capture/trace/step/x86_state.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    RESUMPTION_LIMIT = 100, /* a seccomp filter can return EINTR by itself, every time */
    QUEUED_SIGNALS_READ = 32
};

static bool is_own_trap(const siginfo_t *signal)
{
    return signal->si_signo == SIGTRAP &&
           (signal->si_code == TRAP_TRACE || signal->si_code == TRAP_HWBKPT);
}

/* Another stop can overtake the trap that ends a step. It would kill a thread that was let go. */
static bool has_queued_trap(uint32_t tid)
{
    siginfo_t signals[QUEUED_SIGNALS_READ];
    struct __ptrace_peeksiginfo_args range = {.nr = COUNT_OF(signals)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, signals)) > 0;
         range.off += (uint64_t)count)
        for (long i = 0; i < count; i++)
            if (is_own_trap(&signals[i]))
                return true;
    return false;
}

static bool has_handler(uint32_t tid, int signal)
{
    struct thread_status status;
    return procfs_read_status(tid, &status) && status.caught_signals >> (signal - 1) & 1;
}

static void disarm(struct stepped_thread *thread)
{
    if (thread->armed)
        x86_set_breakpoints(thread->tracked->tid, &(u64_vector){0});
    thread->armed = 0;
}

static void resume(struct step_engine *engine, struct stepped_thread *thread, enum motion motion,
                   int signal)
{
    uint32_t tid = thread->tracked->tid;
    bool leaves = engine->releasing && !has_queued_trap(tid);
    step_hiding_prepare(thread, leaves ? MOTION_FREE : motion);
    thread->motion = motion;
    if (!signal)
        thread->signal.si_signo = 0;
    if (leaves) {
        disarm(thread);
        if (tracee_detach(tid, signal))
            step_engine_remove_thread(engine, thread, tid);
        return;
    }
    bool steps = motion == MOTION_STEP || motion == MOTION_TO_HANDLER;
    ptrace(steps ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, tid, NULL, (long)signal);
}

void stepping_continue_call(struct step_engine *engine, struct stepped_thread *thread)
{
    /* Letting go here could leave it with the interruption that asked for this stop. */
    thread->motion = MOTION_IN_CALL;
    ptrace(PTRACE_SYSCALL, thread->tracked->tid, NULL, NULL);
    if (engine->releasing)
        tracee_interrupt(thread->tracked->tid);
}

static void read_instruction(struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    thread->size = target_memory_read(tid, thread->pc, thread->bytes, sizeof(thread->bytes));
    if (!thread->size) { /* it may be executable but not readable */
        long words[2] = {ptrace(PTRACE_PEEKTEXT, tid, thread->pc, NULL),
                         ptrace(PTRACE_PEEKTEXT, tid, thread->pc + sizeof(long), NULL)};
        memcpy(thread->bytes, words, thread->size = sizeof(thread->bytes));
    }
    struct instruction *instruction = &thread->instruction;
    if (!arch_of_isa(thread->isa)->decode(thread->bytes, thread->size, thread->pc, instruction))
        *instruction = (struct instruction){0};
    thread->condition_holds =
        instruction->conditional && instruction->target == thread->pc + instruction->length &&
        x86_condition_holds(tid, thread->bytes, instruction->length, thread->isa);
}

/* The instruction that the thread stood before has run. */
static void count_instruction(struct step_engine *engine, struct stepped_thread *thread)
{
    if (!thread->walker)
        return;
    struct piece_code code = {step_engine_place(engine, thread), thread->isa, thread->bytes,
                              thread->size};
    trace_walker_set_time(thread->walker, clock_now());
    trace_walker_step(thread->walker, &code, thread->stack_pointer);
    if (thread->condition_holds)
        trace_walker_mark_taken(thread->walker);
}

static void begin_trace(struct step_engine *engine, struct stepped_thread *thread,
                        const struct registers *registers)
{
    disarm(thread);
    thread->walker = trace_walker_open(engine->builder, thread->tracked->id);
    if (!thread->has_callers)
        return;
    AUTO(vector_deinit) caller_vector callers = {0};
    bool complete = trace_session_find_callers(&engine->trace, thread->tracked, registers,
                                               thread->isa, &callers);
    trace_stream_seed(trace_walker_stream(thread->walker), callers.items, callers.count, complete);
}

static bool read_position(struct stepped_thread *thread, struct registers *registers)
{
    if (!tracee_read_registers(thread->tracked->tid, registers, &thread->isa))
        return false; /* it was killed, and its end will be reported */
    thread->pc = registers->pc;
    thread->stack_pointer = registers->values[arch_of_isa(thread->isa)->stack_pointer];
    return true;
}

/* Whether it can run freely until --start. */
static bool arm(struct stepped_thread *thread, const struct stepped_process *process)
{
    thread->has_callers = true;
    if (thread->armed != process->version)
        thread->armed =
            x86_set_breakpoints(thread->tracked->tid, &process->starts) ? process->version : 0;
    return thread->armed;
}

/* The thread stands before an instruction, and its position has been read. */
static void go_on(struct step_engine *engine, struct stepped_thread *thread,
                  const struct registers *registers, int signal)
{
    const struct stepped_process *process =
        map_pointer(&engine->processes, thread->tracked->process->pid);
    if (!engine->trace.started && !engine->releasing &&
        u64_vector_contains(&process->starts, thread->pc)) {
        engine->trace.started = true;
        step_engine_interrupt_all(engine);
    } else if (engine->trace.started && u64_vector_contains(&process->stops, thread->pc)) {
        step_engine_release(engine);
    }
    if (engine->releasing || (!engine->trace.started && arm(thread, process))) {
        resume(engine, thread, MOTION_FREE, signal);
        return;
    }
    if (engine->trace.started && !thread->walker)
        begin_trace(engine, thread, registers);
    read_instruction(thread);
    bool is_call = thread->instruction.kind == INSTRUCTION_SYSTEM_CALL &&
                   (thread->bytes[thread->instruction.length - 2] != 0xcd || /* int N */
                    thread->bytes[thread->instruction.length - 1] == 0x80);
    resume(engine, thread, is_call ? MOTION_TO_CALL : MOTION_STEP, signal);
}

static bool will_restart(uint32_t tid)
{
    struct tracee_call call = tracee_read_call(tid);
    return call.number >= 0 && call_result_restarts(call.result);
}

/* The exit of a call comes before the stop that says what interrupted it, and there may be none:
 * any thread that steps can take a signal that was meant for another. So the call is always made to
 * go on, and a handler or a job stop takes that back. */
static void resume_call(struct step_engine *engine, struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    if (thread->resumptions > RESUMPTION_LIMIT) {
        interrupted_call_end(tid);
        return;
    }
    enum call_fate fate = interrupted_call_resume(tid, thread->call_began);
    thread->resumptions += fate == CALL_RESUMED;
    if (fate == CALL_RESUMED && thread->motion == MOTION_IN_CALL)
        tracee_interrupt(tid);
    else if (fate == CALL_CUT)
        trace_session_note_cut_call(&engine->trace);
}

static void record_result(struct stepped_thread *thread)
{
    if (!thread->open_call || !thread->walker)
        return;
    int64_t result = tracee_read_call(thread->tracked->tid).result;
    trace_walker_end_system_call(thread->walker, (uint32_t)thread->open_call - 1,
                                 call_result_restarts(result) ? -EINTR : result,
                                 clock_now() - thread->call_began);
    thread->open_call = 0;
}

/* After a stop on the way out of the kernel, where a system call may be about to begin again. */
static void leave_kernel(struct step_engine *engine, struct stepped_thread *thread, int signal)
{
    struct registers registers;
    resume_call(engine, thread);
    if (!read_position(thread, &registers))
        return;
    if (!will_restart(thread->tracked->tid)) {
        record_result(thread);
        go_on(engine, thread, &registers, signal);
        return;
    }
    interrupted_call_find_caller(thread->tracked->tid, &thread->pc, &thread->stack_pointer);
    registers.pc = thread->pc;
    registers.values[arch_of_isa(thread->isa)->stack_pointer] = thread->stack_pointer;
    if (engine->trace.started && !thread->walker && !engine->releasing)
        begin_trace(engine, thread, &registers);
    resume(engine, thread, MOTION_RESTARTING, signal);
}

static void take_call_entry(struct step_engine *engine, struct stepped_thread *thread)
{
    if (thread->motion == MOTION_TO_CALL)
        count_instruction(engine, thread);
    if (thread->motion != MOTION_RESTARTING) {
        thread->call_began = clock_now();
        thread->resumptions = 0;
    }
    thread->call = tracee_read_call(thread->tracked->tid).number;
    if (thread->motion == MOTION_TO_CALL && thread->isa == arch_of_host()->isa &&
        x86_call_meaning(thread->isa, thread->call) != CALL_SIGRETURN)
        thread->open_call = thread->call + 1;
    /* Each step would abort a restartable sequence, so it would never end. */
    if (x86_call_meaning(thread->isa, thread->call) == CALL_RSEQ &&
        engine->session->request->target == TARGET_COMMAND)
        x86_refuse_call(thread->tracked->tid);
    stepping_continue_call(engine, thread);
}

static void take_call_exit(struct step_engine *engine, struct stepped_thread *thread)
{
    enum call_meaning meaning = x86_call_meaning(thread->isa, thread->call);
    if (meaning == CALL_MAPS)
        step_engine_scan(engine, thread->tracked->process);
    if (thread->walker)
        trace_walker_enter(thread->walker,
                           meaning == CALL_SIGRETURN ? ENTRY_SIGRETURN : ENTRY_KERNEL);
    thread->call = -1;
    leave_kernel(engine, thread, 0);
}

static void take_signal(struct step_engine *engine, struct stepped_thread *thread, int signal)
{
    uint32_t tid = thread->tracked->tid;
    if (!has_handler(tid, signal)) {
        ptrace(PTRACE_GETSIGINFO, tid, NULL, &thread->signal);
        thread->resumptions = 0;
        leave_kernel(engine, thread, signal);
        return;
    }
    struct registers registers;
    interrupted_call_expose(tid);
    if (!read_position(thread, &registers))
        return;
    record_result(thread);
    if (thread->walker) {
        struct trace_place place = step_engine_place(engine, thread);
        trace_walker_cut(thread->walker, WALKER_WHOLE_PIECE, &place, thread->stack_pointer);
    }
    resume(engine, thread, MOTION_TO_HANDLER, signal);
}

static void take_trap(struct step_engine *engine, struct stepped_thread *thread)
{
    uint32_t tid = thread->tracked->tid;
    struct stepped_thread now = *thread;
    struct registers registers;
    if (!read_position(&now, &registers))
        return;
    bool moved = thread->motion == MOTION_STEP && now.pc != thread->pc;
    bool traps = thread->instruction.kind == INSTRUCTION_TRAP ||
                 thread->instruction.kind == INSTRUCTION_SYSTEM_CALL;
    siginfo_t signal = {0};
    bool is_own = moved ? !traps
                        : !ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) &&
                              (is_own_trap(&signal) ||
                               (thread->motion == MOTION_TO_HANDLER && signal.si_code == SIGTRAP));
    if (moved || (is_own && thread->motion == MOTION_STEP && !thread->instruction.repeats))
        count_instruction(engine, thread);
    if (!is_own) {
        take_signal(engine, thread, SIGTRAP);
        return;
    }
    if (thread->motion == MOTION_TO_HANDLER)
        step_hiding_note_handler(&now);
    if (thread->motion == MOTION_TO_HANDLER && thread->walker)
        trace_walker_enter(thread->walker, ENTRY_HANDLER);
    thread->pc = now.pc;
    thread->stack_pointer = now.stack_pointer;
    thread->isa = now.isa;
    go_on(engine, thread, &registers, 0);
}

static void take_interruption(struct step_engine *engine, struct stepped_thread *thread,
                              bool by_job)
{
    uint32_t tid = thread->tracked->tid;
    if (by_job) /* that cuts a call without a tracer too */
        interrupted_call_end(tid);
    if (by_job && !engine->releasing) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
    } else if (thread->motion == MOTION_TO_HANDLER || has_queued_trap(tid)) {
        resume(engine, thread, thread->motion, 0);
    } else {
        leave_kernel(engine, thread, 0);
    }
}

void stepping_take_stop(struct step_engine *engine, struct stepped_thread *thread,
                        struct tracee_stop stop)
{
    step_hiding_note_stop(thread);
    if (stop.kind == TRACEE_SIGNALLED && stop.signal == SIGTRAP)
        take_trap(engine, thread);
    else if (stop.kind == TRACEE_SIGNALLED)
        take_signal(engine, thread, stop.signal);
    else if (stop.kind != TRACEE_EVENT)
        take_interruption(engine, thread, stop.kind == TRACEE_JOB_STOPPED);
    else if (thread->motion == MOTION_IN_CALL)
        take_call_exit(engine, thread);
    else
        take_call_entry(engine, thread);
}
