#include "capture/process/call_remainder.h"

#if defined(__x86_64__)

#include "base/clock.h"
#include "capture/process/seccomp_filters.h"
#include "capture/process/target_descriptor.h"
#include "capture/process/target_memory.h"
#include <errno.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define LARGEST_TRANSFER UINT64_C(0x7ffff000) /* of any one call */
#define NEVER INT64_MIN                       /* as the `whole` of the last part */

enum {
    RING_ABSOLUTE_TIMEOUT = 1 << 5, /* flags of io_uring_enter, newer than some systems' headers */
    RING_REGISTERED_ARGUMENT = 1 << 6,
};

/* What a call's positive result counts, by its arguments. */
enum work {
    WORK_NONE,
    WORK_BUFFER,      /* descriptor, bytes, size */
    WORK_VECTOR,      /* descriptor, iovecs, count */
    WORK_MESSAGE,     /* descriptor, msghdr */
    WORK_MESSAGES,    /* descriptor, mmsghdrs, count */
    WORK_FILE,        /* descriptor, file, offset, size */
    WORK_RANDOM,      /* bytes, size */
    WORK_EVENTS,      /* context, least, most, events */
    WORK_SUBMISSIONS, /* ring, count, completions to wait for, flags */
};

enum timeout {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_RING,    /* in a struct io_uring_getevents_arg */
    TIMEOUT_RECEIVE, /* these two are options of the socket that is the first argument */
    TIMEOUT_SEND,
};

struct rule {
    int number;
    enum work work;
    enum timeout timeout;
    unsigned timeout_argument;
    unsigned flags_argument; /* MSG_*, or 0 if it has none */
};

static const struct rule rules[] = {
    {SYS_read, WORK_BUFFER, TIMEOUT_RECEIVE},
    {SYS_pread64, WORK_BUFFER, TIMEOUT_RECEIVE},
    {SYS_readv, WORK_VECTOR, TIMEOUT_RECEIVE},
    {SYS_preadv2, WORK_VECTOR, TIMEOUT_RECEIVE},
    {SYS_recvfrom, WORK_BUFFER, TIMEOUT_RECEIVE, .flags_argument = 3},
    {SYS_recvmsg, WORK_MESSAGE, TIMEOUT_RECEIVE, .flags_argument = 2},
    {SYS_recvmmsg, WORK_MESSAGES, TIMEOUT_RECEIVE, .flags_argument = 3},
    {SYS_accept, WORK_NONE, TIMEOUT_RECEIVE},
    {SYS_accept4, WORK_NONE, TIMEOUT_RECEIVE},
    {SYS_write, WORK_BUFFER, TIMEOUT_SEND},
    {SYS_writev, WORK_VECTOR, TIMEOUT_SEND},
    {SYS_pwritev2, WORK_VECTOR, TIMEOUT_SEND},
    {SYS_sendto, WORK_BUFFER, TIMEOUT_SEND, .flags_argument = 3},
    {SYS_sendmsg, WORK_MESSAGE, TIMEOUT_SEND, .flags_argument = 2},
    {SYS_sendmmsg, WORK_MESSAGES, TIMEOUT_SEND, .flags_argument = 3},
    {SYS_sendfile, WORK_FILE, TIMEOUT_SEND},
    {SYS_connect, WORK_NONE, TIMEOUT_SEND},
    {SYS_getrandom, WORK_RANDOM},
    {SYS_epoll_wait, WORK_NONE, TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait, WORK_NONE, TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait2, WORK_NONE, TIMEOUT_TIMESPEC, 3},
    {SYS_rt_sigtimedwait, WORK_NONE, TIMEOUT_TIMESPEC, 2},
    {SYS_semop},
    {SYS_semtimedop, WORK_NONE, TIMEOUT_TIMESPEC, 3},
    {SYS_io_getevents, WORK_EVENTS, TIMEOUT_TIMESPEC, 4},
    {SYS_io_pgetevents, WORK_EVENTS, TIMEOUT_TIMESPEC, 4},
    {SYS_io_uring_enter, WORK_SUBMISSIONS, TIMEOUT_RING, 4},
};

struct analysis {
    const struct stopped_call *call;
    const struct rule *rule;
    struct call_remainder *remainder;
    struct target_descriptor descriptor; /* if the call has a socket's timeout */
    struct call_part rest;               /* the last part, which begins as the program's call */
};

static const struct rule *rule_of(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].number == number)
            return &rules[i];
    return NULL;
}

bool call_may_time_out(int64_t number)
{
    const struct rule *rule = rule_of(number);
    return rule && rule->timeout;
}

static bool read_target(const struct analysis *analysis, uint64_t address, void *bytes, size_t size)
{
    return target_memory_read(analysis->call->tid, address, bytes, size) == size;
}

/* Gives the address that the copy will have in the target. Sizes are multiples of 8. */
static uint64_t add_data(struct analysis *analysis, const void *bytes, size_t size)
{
    struct call_remainder *remainder = analysis->remainder;
    remainder->data_size += size;
    memcpy(remainder->data + sizeof(remainder->data) - remainder->data_size, bytes, size);
    return remainder->data_end - remainder->data_size;
}

static void add_part(struct analysis *analysis, struct call_part part)
{
    analysis->remainder->parts[analysis->remainder->part_count++] = part;
}

static uint64_t time_left(const struct analysis *analysis, uint64_t timeout)
{
    return timeout - MIN(clock_now() - analysis->call->began, timeout);
}

static unsigned message_flags(const struct analysis *analysis)
{
    unsigned argument = analysis->rule->flags_argument;
    return argument ? (unsigned)analysis->call->arguments[argument] : 0;
}

/* Whether the kernel would have gone on waiting after part of the work. */
static bool waits_for_all(struct analysis *analysis)
{
    const struct rule *rule = analysis->rule;
    struct target_descriptor *descriptor = &analysis->descriptor;
    unsigned flags = message_flags(analysis);
    bool sends = rule->timeout == TIMEOUT_SEND;
    enum descriptor_kind kind =
        flags & MSG_DONTWAIT ? DESCRIPTOR_OTHER : descriptor_kind(descriptor);
    bool waits;
    if (rule->work == WORK_MESSAGES) /* on a stream, the last message may have been cut too */
        waits = kind == DESCRIPTOR_DATAGRAM_SOCKET && !(flags & MSG_WAITFORONE) &&
                (sends || !analysis->call->arguments[4]); /* or its own timeout ended it */
    else if (kind == DESCRIPTOR_STREAM_SOCKET)
        waits = sends || (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    else if (sends)
        waits = rule->work != WORK_FILE && (kind == DESCRIPTOR_PIPE || kind == DESCRIPTOR_TERMINAL);
    else
        return kind == DESCRIPTOR_ENDLESS;
    if (!waits || !descriptor_blocks(descriptor))
        return false;
    /* An error is for the program's next call to collect. recvmmsg leaves its own interruption
     * as one, which must be taken away. */
    bool failed = descriptor_poll(descriptor, 0) & (sends ? POLLERR | POLLHUP : POLLERR);
    if (rule->number != SYS_recvmmsg)
        return !failed;
    int error = failed ? descriptor_take_error(descriptor) : 0;
    return descriptor_can_be_asked(descriptor) &&
           (!error || error == EINTR || error == ERESTARTSYS);
}

static bool skip_bytes(struct analysis *analysis, unsigned bytes_argument)
{
    uint64_t *arguments = analysis->rest.arguments, done = (uint64_t)analysis->rest.done;
    uint64_t size = MIN(arguments[bytes_argument + 1], LARGEST_TRANSFER);
    arguments[bytes_argument] += done;
    arguments[bytes_argument + 1] = size - done;
    return done < size;
}

/* Aims a part at other iovecs. Control messages went with the first bytes. */
static void set_vector(struct analysis *analysis, struct call_part *part, uint64_t address,
                       uint64_t count)
{
    if (analysis->rule->work == WORK_VECTOR) {
        part->arguments[1] = address;
        part->arguments[2] = count;
        return;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct msghdr message = {.msg_iov = (struct iovec *)address, .msg_iovlen = count};
    part->arguments[1] = add_data(analysis, &message, sizeof(message));
}

/* The program's iovecs stay as they are, so the one that was cut gets a part of its own. */
static bool skip_in_vector(struct analysis *analysis, uint64_t address, uint64_t count)
{
    struct iovec vector[IOV_MAX];
    uint64_t done = (uint64_t)analysis->rest.done, index = 0;
    if (count > IOV_MAX || done >= LARGEST_TRANSFER ||
        !read_target(analysis, address, vector, count * sizeof(*vector)))
        return false;
    while (index < count && done >= vector[index].iov_len)
        done -= vector[index++].iov_len;
    if (index == count)
        return false;
    struct iovec cut = {(char *)vector[index].iov_base + done, vector[index].iov_len - done};
    struct call_part first = analysis->rest;
    set_vector(analysis, &first, add_data(analysis, &cut, sizeof(cut)), 1);
    if (++index == count) {
        analysis->rest = first;
        return true;
    }
    first.whole = (int64_t)cut.iov_len;
    add_part(analysis, first);
    analysis->rest.done += first.whole;
    set_vector(analysis, &analysis->rest, address + index * sizeof(*vector), count - index);
    return true;
}

static bool skip_in_message(struct analysis *analysis)
{
    struct msghdr message;
    /* recvmsg has overwritten the size of the control buffer, so descriptors could be lost. */
    return read_target(analysis, analysis->call->arguments[1], &message, sizeof(message)) &&
           (analysis->rule->timeout == TIMEOUT_SEND || !message.msg_control) &&
           skip_in_vector(analysis, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

/* Takes what was done out of the call's arguments. False if nothing is left. */
static bool skip_done_work(struct analysis *analysis)
{
    const uint64_t *given = analysis->call->arguments;
    uint64_t *arguments = analysis->rest.arguments, done = (uint64_t)analysis->rest.done;
    switch (analysis->rule->work) {
    case WORK_BUFFER:
        return skip_bytes(analysis, 1) && waits_for_all(analysis);
    case WORK_VECTOR:
        return skip_in_vector(analysis, given[1], given[2]) && waits_for_all(analysis);
    case WORK_MESSAGE:
        return skip_in_message(analysis) && waits_for_all(analysis);
    case WORK_MESSAGES:
        arguments[1] += done * sizeof(struct mmsghdr);
        arguments[2] = MIN((unsigned)given[2], (unsigned)IOV_MAX) - done;
        return (int64_t)arguments[2] > 0 && waits_for_all(analysis);
    case WORK_FILE:
        arguments[3] = MIN(given[3], LARGEST_TRANSFER) - done;
        return (int64_t)arguments[3] > 0 && waits_for_all(analysis);
    case WORK_RANDOM:
        return skip_bytes(analysis, 0);
    case WORK_EVENTS:
        arguments[1] -= done;
        arguments[2] -= done;
        arguments[3] += done * sizeof(struct io_event);
        return done < given[1];
    case WORK_SUBMISSIONS: /* their count hides whether the wait was cut, so it is made again */
        arguments[1] = 0;
        return done == (unsigned)given[1] && (unsigned)given[2] &&
               given[3] & IORING_ENTER_GETEVENTS;
    default:
        return false;
    }
}

/* Gives the address of a shorter timeout, in place of the program's. */
static uint64_t shorten_timespec(struct analysis *analysis, uint64_t address)
{
    struct timespec time;
    if (!address || !read_target(analysis, address, &time, sizeof(time)) ||
        (uint64_t)time.tv_sec > UINT32_MAX)
        return address;
    time = clock_timespec(
        time_left(analysis, (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec));
    return add_data(analysis, &time, sizeof(time));
}

static uint64_t shorten_ring_timeout(struct analysis *analysis, uint64_t address)
{
    struct io_uring_getevents_arg wait;
    uint64_t flags = analysis->call->arguments[3];
    if (!(flags & IORING_ENTER_EXT_ARG) ||
        flags & (RING_ABSOLUTE_TIMEOUT | RING_REGISTERED_ARGUMENT) ||
        !read_target(analysis, address, &wait, sizeof(wait)) || !wait.ts)
        return address;
    wait.ts = shorten_timespec(analysis, wait.ts);
    return add_data(analysis, &wait, sizeof(wait));
}

static bool may_make(uint32_t tid, const struct call_part *part)
{
    AUTO(filters_deinit) struct filters filters = {0};
    uint64_t arguments[6] = {0};
    memcpy(arguments, part->arguments, sizeof(part->arguments));
    return !error_discard(filters_read(&filters, tid)) &&
           filters_allow(&filters, (long)part->number, arguments);
}

/* A socket's timeout is not the call's to shorten, so a poll goes first and times out for it. */
static void wait_for_socket(struct analysis *analysis)
{
    struct call_remainder *remainder = analysis->remainder;
    bool sends = analysis->rule->timeout == TIMEOUT_SEND;
    struct pollfd wanted = {(int)analysis->call->arguments[0], sends ? POLLOUT : POLLIN};
    uint64_t timeout = descriptor_timeout(&analysis->descriptor, sends ? SO_SNDTIMEO : SO_RCVTIMEO);
    if (!timeout || descriptor_poll(&analysis->descriptor, wanted.events))
        return;
    struct call_part poll = {
        .number = SYS_poll,
        .arguments = {add_data(analysis, &wanted, sizeof(wanted)), 1,
                      MIN(howmany(time_left(analysis, timeout), NS_PER_MS), (uint64_t)INT_MAX)},
        .whole = 1,
        .done = MAX(analysis->call->result, 0),
        .if_zero = analysis->rule->number == SYS_connect ? -EINPROGRESS : -EAGAIN,
    };
    if (!may_make(analysis->call->tid, &poll))
        return;
    memmove(remainder->parts + 1, remainder->parts, remainder->part_count++ * sizeof(poll));
    remainder->parts[0] = poll;
}

static void shorten_timeout(struct analysis *analysis)
{
    enum timeout kind = analysis->rule->timeout;
    uint64_t *argument = &analysis->rest.arguments[analysis->rule->timeout_argument];
    if (kind == TIMEOUT_MILLISECONDS && (int)*argument > 0)
        *argument = howmany(time_left(analysis, (uint32_t)*argument * NS_PER_MS), NS_PER_MS);
    else if (kind == TIMEOUT_TIMESPEC)
        *argument = shorten_timespec(analysis, *argument);
    else if (kind == TIMEOUT_RING)
        *argument = shorten_ring_timeout(analysis, *argument);
    else if (kind == TIMEOUT_RECEIVE || kind == TIMEOUT_SEND)
        wait_for_socket(analysis);
}

/* `int 0x80` has other numbers and other registers. */
static bool is_native_call(const struct analysis *analysis)
{
    uint8_t code[SYSTEM_CALL_LENGTH] = {0};
    read_target(analysis, analysis->call->pc - sizeof(code), code, sizeof(code));
    return code[0] != 0xcd;
}

static bool find_parts(struct analysis *analysis)
{
    const struct stopped_call *call = analysis->call;
    struct call_part *rest = &analysis->rest;
    unsigned flags = analysis->rule->flags_argument;
    *rest = (struct call_part){(uint64_t)call->number, .whole = NEVER, MAX(call->result, 0)};
    memcpy(rest->arguments, call->arguments, sizeof(rest->arguments));
    /* A call that has sent something raises no SIGPIPE, and has made its connection. */
    if (rest->done && flags && analysis->rule->timeout == TIMEOUT_SEND)
        rest->arguments[flags] = (rest->arguments[flags] | MSG_NOSIGNAL) & ~(uint64_t)MSG_FASTOPEN;
    if ((rest->done && !skip_done_work(analysis)) || !is_native_call(analysis))
        return false;
    shorten_timeout(analysis);
    if (rest->done || analysis->remainder->part_count ||
        memcmp(rest->arguments, call->arguments, sizeof(rest->arguments)) != 0)
        add_part(analysis, *rest);
    return true;
}

bool call_remainder_find(const struct stopped_call *call, struct call_remainder *remainder)
{
    struct analysis analysis = {call, rule_of(call->number), remainder};
    if (!analysis.rule ||
        (call->result <= 0 && call->result != -EINTR && call->result != -ERESTARTNOHAND))
        return false;
    descriptor_init(&analysis.descriptor, call->tid, (int)call->arguments[0]);
    bool found = find_parts(&analysis);
    descriptor_deinit(&analysis.descriptor);
    return found;
}

#endif
