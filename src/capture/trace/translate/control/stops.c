/*
 * The stops of ptrace. A signal takes two: at the first the thread is given the program's own
 * registers, the signal, and an interrupt; the second comes at the first instruction of the
 * handler. If there was no handler, the thread goes back to where it was, and nothing is logged.
 */
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>

enum {
    TRAP_FLAG = 0x100,
    ALIGNMENT_CHECK_FLAG = 0x40000
};

void guest_resume(const struct guest *guest, int signal)
{
    ptrace(guest->mode == GUEST_SUPERVISED ? PTRACE_SYSCALL : PTRACE_CONT, guest->tid, NULL,
           signal);
}

bool guest_locate(const struct guest *guest, struct user_regs_struct *registers,
                  struct position *position)
{
    const struct shared_state state = *guest->state;
    if (!position_of_stopped(&guest->space->cache, &state, registers, position))
        return false;
    restart_end_parts(&state, registers, position);
    return true;
}

enum trace_entry guest_take_out(struct guest *guest, struct user_regs_struct *registers,
                                const struct position *position)
{
    const struct shared_state *state = guest->state;
    if (position->frame_patched)
        source_poke(&guest->space->source, registers->rsp + SIGNAL_FRAME_PC, &state->frame_pc,
                    sizeof(state->frame_pc));
    if (position->standing == STANDING_AFTER_CALL) {
        calls_note_effects(guest, state->call_number, registers);
        if ((int64_t)registers->rax == -EINTR)
            registers->orig_rax = state->call_number;
    }
    guest->mode = GUEST_OUTSIDE;
    guest->deadline = 0;
    return log_settle(guest, position, registers->rsp);
}

/* Some signals say which instruction raised them. */
static void correct_signal_address(const struct guest *guest, int signal)
{
    const struct delivery *delivery = &guest->delivery;
    siginfo_t details;
    if ((signal != SIGILL && signal != SIGFPE && signal != SIGTRAP && signal != SIGSYS) ||
        ptrace(PTRACE_GETSIGINFO, guest->tid, NULL, &details) || details.si_code <= 0 ||
        (uintptr_t)details.si_addr != delivery->in_cache.rip)
        return;
    details.si_addr = (void *)delivery->native.rip; // NOLINT(performance-no-int-to-ptr)
    ptrace(PTRACE_SETSIGINFO, guest->tid, NULL, &details);
}

/* These flags trap on footfall's own instructions. The program's will trap natively, if at all. */
static bool gives_up_for_flag(struct guest *guest, int signal)
{
    uint64_t flags = guest->delivery.native.eflags;
    if (signal == SIGTRAP && flags & TRAP_FLAG)
        space_give_up(guest->space, guest, error_create("it single-steps itself"));
    else if (signal == SIGBUS && flags & ALIGNMENT_CHECK_FLAG)
        space_give_up(guest->space, guest, error_create("it has the CPU check alignment"));
    else
        return false;
    return true;
}

static void handle_signal(struct guest *guest, int signal)
{
    struct delivery *delivery = &guest->delivery;
    if (guest->mode == GUEST_LAUNCHING || guest->mode == GUEST_HELD ||
        ptrace(PTRACE_GETREGS, guest->tid, NULL, &delivery->native)) {
        guest_resume(guest, signal);
        return;
    }
    if (guest->mode == GUEST_IN_CACHE) {
        delivery->in_cache = delivery->native;
        if (!guest_locate(guest, &delivery->native, &delivery->position)) {
            guest_abandon(guest, signal);
            return;
        }
        if (respite_begin(guest, signal, &delivery->position)) {
            guest_resume(guest, signal);
            return;
        }
        if (restart_is_pending(&delivery->native)) /* in case the recorder dies now */
            restart_by_kernel(&delivery->native);
        ptrace(PTRACE_SETREGS, guest->tid, NULL, &delivery->native);
        correct_signal_address(guest, signal);
        if (gives_up_for_flag(guest, signal))
            signal = 0;
    }
    delivery->under_way = true;
    tracee_interrupt(guest->tid);
    guest_resume(guest, signal);
}

static void enter_handler(struct guest *guest, struct user_regs_struct *registers)
{
    struct delivery *delivery = &guest->delivery;
    struct trace_arrival arrival = {.entry = ENTRY_HANDLER,
                                    .interrupted_stack_pointer = delivery->native.rsp};
    if (guest->mode != GUEST_IN_CACHE) {
        log_stand(guest, delivery->native.rip);
    } else if (guest_take_out(guest, &delivery->native, &delivery->position) == ENTRY_SIGRETURN &&
               guest->log.recorded) {
        log_enter(guest, (struct trace_arrival){.entry = ENTRY_SIGRETURN},
                  space_place_fork(guest->space, guest, delivery->native.rip));
        log_stand(guest, delivery->native.rip);
    }
    registers->orig_rax = UINT64_MAX;
    guest_admit(guest, registers, arrival);
}

/* Tells whether a handler was entered, in which case the thread has been sent on. */
static bool finish_delivery(struct guest *guest)
{
    struct delivery *delivery = &guest->delivery;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, guest->tid, NULL, &registers))
        return true; /* killed: its end comes next */
    delivery->under_way = false;
    if (registers.rsp != delivery->native.rsp) {
        enter_handler(guest, &registers);
        return true;
    }
    if (guest->mode == GUEST_IN_CACHE) {
        ptrace(PTRACE_SETREGS, guest->tid, NULL, &delivery->in_cache);
        guest_serve(guest);
    }
    return false;
}

static bool is_wanted_outside(const struct guest *guest)
{
    if (guest->errand == ERRAND_LEAVE_LAST)
        return guest_may_leave_last(guest);
    return guest->errand || guest_is_leaving(guest) ||
           guest->log.recorded != guest_should_be_recorded(guest);
}

static void handle_trap(struct guest *guest, bool job_stopped)
{
    struct user_regs_struct registers;
    struct position position;
    guest->unexplained_restarts = 0;
    if ((guest->delivery.under_way && finish_delivery(guest)) || guest->mode == GUEST_HELD ||
        ptrace(PTRACE_GETREGS, guest->tid, NULL, &registers))
        return;
    guest->job_stopped |= job_stopped && (int64_t)registers.rax == -EINTR;
    if (job_stopped && guest->mode == GUEST_OUTSIDE)
        tracee_interrupt(guest->tid); /* so that it stops again once it is admitted */
    if (job_stopped && guest->mode != GUEST_OUTSIDE && !guest_is_leaving(guest)) {
        ptrace(PTRACE_LISTEN, guest->tid, NULL, NULL);
    } else if (guest->mode == GUEST_OUTSIDE ||
               (guest->mode == GUEST_SUPERVISED && guest_is_leaving(guest))) {
        log_stand(guest, registers.rip);
        guest_admit(guest, &registers, (struct trace_arrival){.entry = ENTRY_START});
    } else if (guest->mode != GUEST_IN_CACHE || !is_wanted_outside(guest)) {
        guest_resume(guest, 0);
    } else if (guest_locate(guest, &registers, &position)) {
        guest_run_errand(guest, &registers, &position);
    } else {
        guest_abandon(guest, 0);
    }
}

/* A new thread whose parent has yet to report it, the command, or a thread that was let go. */
static void handle_stranger(struct translator *translator, uint32_t tid, struct tracee_stop stop)
{
    map_remove(&translator->unclaimed, tid);
    if (stop.kind == TRACEE_INTERRUPTED || stop.kind == TRACEE_JOB_STOPPED)
        map_at(&translator->unclaimed, tid)->value = (uint64_t)stop.wait_status;
    else if (stop.kind != TRACEE_ENDED)
        tracee_detach(tid, stop.signal);
}

void translator_handle_stop(struct translator *translator, uint32_t tid, int wait_status)
{
    struct tracee_stop stop = tracee_stop_of_status(wait_status);
    struct guest *guest = map_pointer(&translator->guests, tid);
    if (stop.kind == TRACEE_ENDED && (pid_t)tid == translator->session->command.pid)
        launch_set_ended(&translator->session->command, wait_status);
    if (guest)
        respite_end(guest);
    if (stop.event == PTRACE_EVENT_EXEC)
        translator_handle_exec(translator, tid);
    else if (!guest)
        handle_stranger(translator, tid, stop);
    else if (stop.kind == TRACEE_ENDED || stop.event == PTRACE_EVENT_EXIT)
        guest_handle_end(guest, wait_status, stop.kind != TRACEE_ENDED);
    else if (stop.kind == TRACEE_SIGNALLED)
        handle_signal(guest, stop.signal);
    else if (stop.kind != TRACEE_EVENT)
        handle_trap(guest, stop.kind == TRACEE_JOB_STOPPED);
    else if (stop.event)
        guest_handle_birth(guest);
    else
        guest_handle_call_stop(guest);
}
