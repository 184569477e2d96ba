/*
 * Under ptrace even an ignored signal interrupts a call, as does each stop that footfall asks for.
 * The kernel restarts most calls by itself. The rest fail with EINTR, and are made again here with
 * what is left of their timeout. A thread whose handler ran never comes this way.
 */
#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/target_memory.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <x86intrin.h>

/* The kernel's own codes, which only a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516
};

/* A seccomp filter or a file system can return EINTR by itself, every time. */
enum {
    UNEXPLAINED_RESTART_LIMIT = 100
};

#define LARGEST_TRANSFER UINT64_C(0x7ffff000) /* of any one call */

enum timeout {
    NOT_RESTARTED,
    NO_TIMEOUT,
    MILLISECONDS_IN_R10,
    TIMESPEC_AT_R10,
    TIMESPEC_AT_RDX,
    RECEIVE_TIMEOUT,
    SEND_TIMEOUT,
};

static enum timeout timeout_of(uint64_t number)
{
    switch (number) {
    case SYS_semop:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
        return NO_TIMEOUT;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return MILLISECONDS_IN_R10;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return TIMESPEC_AT_R10;
    case SYS_rt_sigtimedwait:
        return TIMESPEC_AT_RDX;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return RECEIVE_TIMEOUT;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
        return SEND_TIMEOUT;
    default:
        return NOT_RESTARTED;
    }
}

bool restart_is_pending(const struct user_regs_struct *registers)
{
    int64_t code = -(int64_t)registers->rax;
    return (int64_t)registers->orig_rax >= 0 &&
           (code == ERESTARTSYS || code == ERESTARTNOINTR || code == ERESTARTNOHAND ||
            code == ERESTART_RESTARTBLOCK ||
            (code == EINTR && timeout_of(registers->orig_rax) != NOT_RESTARTED));
}

bool restart_is_delicate(const struct user_regs_struct *registers)
{
    uint64_t number = restart_is_pending(registers) ? registers->orig_rax : registers->rax;
    enum timeout kind = timeout_of(number);
    /* Reading and writing fail so only on a socket with a timeout, which shows once they have. */
    return kind == RECEIVE_TIMEOUT || kind == SEND_TIMEOUT ? (int64_t)registers->rax == -EINTR
                                                           : kind != NOT_RESTARTED;
}

void restart_rewind(struct user_regs_struct *registers)
{
    registers->rax = (int64_t)registers->rax == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall
                                                                       : registers->orig_rax;
    registers->orig_rax = UINT64_MAX;
    registers->rip -= SYSTEM_CALL_LENGTH;
}

void restart_by_kernel(struct user_regs_struct *registers)
{
    if ((int64_t)registers->rax == -EINTR)
        registers->rax = (uint64_t)-ERESTARTNOHAND;
}

/* What is left of `timeout` since the program made its call. */
static uint64_t time_left(const struct guest *guest, uint64_t timeout)
{
    const struct translator *translator = guest->space->translator;
    uint64_t now = clock_now(), ticks = __rdtsc();
    double tick =
        (double)(now - translator->first_time) / (double)(ticks - translator->first_ticks);
    uint64_t passed = (uint64_t)((double)(ticks - MIN(guest->state->call_time, ticks)) * tick);
    return timeout - MIN(passed, timeout);
}

/* Gives the address of a shorter timeout, in place of the program's. */
static uint64_t shorten_timespec(struct guest *guest, uint64_t address)
{
    struct timespec given;
    if (target_memory_read(guest->tid, address, &given, sizeof(given)) != sizeof(given) ||
        (uint64_t)given.tv_sec > UINT32_MAX)
        return address;
    guest->state->remaining = clock_timespec(
        time_left(guest, (uint64_t)given.tv_sec * NS_PER_SECOND + (uint64_t)given.tv_nsec));
    return guest->space->slots.items[guest->slot].remote + offsetof(struct shared_state, remaining);
}

/* In ns; 0 if it has none or cannot be asked. */
static uint64_t socket_timeout(const struct guest *guest, int descriptor, int option)
{
    struct timeval timeout = {0};
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, guest->pid, 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
    getsockopt(copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof(timeout)});
    return (uint64_t)timeout.tv_sec * NS_PER_SECOND + (uint64_t)timeout.tv_usec * NS_PER_US;
}

/* A socket's timeout is not the call's to shorten, so the call is interrupted when it is up. */
static bool keep_socket_deadline(struct guest *guest, int option)
{
    struct translator *translator = guest->space->translator;
    uint64_t timeout = socket_timeout(guest, (int)guest->state->rdi, option);
    if (!timeout)
        return true;
    uint64_t left = time_left(guest, timeout);
    if (!left) {
        guest->state->rax =
            (uint64_t)(guest->state->call_number == SYS_connect ? -EINPROGRESS : -EAGAIN);
        return false;
    }
    guest->deadline = clock_now() + left;
    translator->next_deadline = MIN(translator->next_deadline, guest->deadline);
    return true;
}

static bool shorten_timeout(struct guest *guest, enum timeout kind)
{
    struct shared_state *state = guest->state;
    int milliseconds = (int)state->r10;
    if (kind == MILLISECONDS_IN_R10 && milliseconds > 0)
        state->call_r10 = howmany(time_left(guest, (uint64_t)milliseconds * NS_PER_MS), NS_PER_MS);
    else if (kind == TIMESPEC_AT_R10)
        state->call_r10 = shorten_timespec(guest, state->r10);
    else if (kind == TIMESPEC_AT_RDX)
        state->call_rdx = shorten_timespec(guest, state->rdx);
    else if (kind == RECEIVE_TIMEOUT || kind == SEND_TIMEOUT)
        return keep_socket_deadline(guest, kind == SEND_TIMEOUT ? SO_SNDTIMEO : SO_RCVTIMEO);
    return true;
}

void restart_end_parts(const struct shared_state *state, struct user_regs_struct *registers,
                       struct position *position)
{
    if (!state->written)
        return;
    bool returned = position->standing == STANDING_AFTER_CALL;
    registers->rax =
        state->written + (returned && (int64_t)registers->rax > 0 ? registers->rax : 0);
    registers->orig_rax = UINT64_MAX;
    registers->rcx = registers->rip = state->pc + SYSTEM_CALL_LENGTH;
    *position = (struct position){STANDING_AFTER_CALL, registers->rip, position->log};
}

/* Without a signal, a write to a pipe or a socket stops short only where more would fail. */
static bool was_cut_short(const struct guest *guest, uint64_t written)
{
    const struct shared_state *state = guest->state;
    struct stat file;
    if ((state->call_number != SYS_write && state->call_number != SYS_sendto) ||
        (int64_t)state->rax <= 0 || written >= MIN(state->rdx, LARGEST_TRANSFER))
        return false;
    AUTO_FREE char *path = string_format("/proc/%u/fd/%d", guest->tid, (int)state->rdi);
    return stat(path, &file) == 0 &&
           (S_ISFIFO(file.st_mode) ||
            (S_ISSOCK(file.st_mode) && !socket_timeout(guest, (int)state->rdi, SO_SNDTIMEO)));
}

static bool write_the_rest(struct guest *guest)
{
    struct shared_state *state = guest->state;
    uint64_t written = state->written + ((int64_t)state->rax > 0 ? state->rax : 0);
    if (!was_cut_short(guest, written)) {
        if (state->written)
            state->rax = written;
        state->written = 0;
        return false;
    }
    state->written = written;
    state->call_rsi = state->rsi + written;
    state->call_rdx = state->rdx - written;
    state->rax = state->call_number;
    guest_answer(guest, PHASE_CALL);
    return true;
}

bool restart_if_unwanted(struct guest *guest)
{
    if (write_the_rest(guest))
        return true;
    struct shared_state *state = guest->state;
    enum timeout kind = timeout_of(state->call_number);
    bool job_stopped = guest->job_stopped; /* then it fails without a tracer too */
    guest->job_stopped = false;
    guest->deadline = 0;
    if ((int64_t)state->rax != -EINTR || kind == NOT_RESTARTED || job_stopped ||
        guest->unexplained_restarts++ >= UNEXPLAINED_RESTART_LIMIT ||
        !shorten_timeout(guest, kind)) {
        guest->unexplained_restarts = 0;
        return false;
    }
    state->rax = state->call_number;
    guest_answer(guest, PHASE_CALL);
    return true;
}

void restart_check_deadlines(struct translator *translator, uint64_t now)
{
    translator->next_deadline = UINT64_MAX;
    map_for_each(entry, &translator->guests) {
        struct guest *guest = entry->pointer;
        if (guest->respite.end && guest->respite.end <= now)
            tracee_interrupt(guest->tid);
        else if (guest->respite.end)
            translator->next_deadline = MIN(translator->next_deadline, guest->respite.end);
        if (guest->deadline && guest->deadline <= now) {
            guest->deadline = 0;
            tracee_interrupt(guest->tid);
        } else if (guest->deadline) {
            translator->next_deadline = MIN(translator->next_deadline, guest->deadline);
        }
    }
}
