/*
 * blocking_calls SECONDS [ignored]: a thread for each system call that a ptrace stop can disturb.
 * All block at once, and "ready" is printed. After SECONDS each must have timed out, on time, or be
 * given what it waits for and do all of its work. With "ignored", a child meanwhile sends each
 * thread signals that it ignores. It exits when its input ends.
 */
#include "check.h"
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <termios.h>

enum {
    SIZE = 1 << 20,
    MESSAGES = 24
};

static unsigned char data[SIZE];
static double seconds, release_time;
static struct timespec timeout;
static pthread_barrier_t barrier;

struct test {
    const char *name;
    void (*run)(const struct test *);
    long number;
    void (*connect)(int ends[2]); /* [0] reads, [1] writes */
    pthread_t thread;
    pid_t tid;
    int ends[2];
};

static __thread const struct test *current;

#define EXPECT(condition, value) \
    do { \
        if (!(condition)) { \
            dprintf(2, "%s: %s, with %g\n", current->name, #condition, (double)(value)); \
            _exit(1); \
        } \
    } while (0)

/* The vDSO's way starts over at each tick, and so would never end while it is single-stepped. */
static double clock_time(void)
{
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The kernel keeps every register but rax, rcx and r11, the flags, and the red zone. */
static long call(long number, long a, long b, long c, long d, long e, long f)
{
    long given[] = {a, b, c, d, e, f}, mark = 0x5eed;
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    char carry;
    __asm__ volatile("sub $128, %%rsp; mov %%rbx, -128(%%rsp); stc; syscall; setc %%cl\n"
                     "xor -128(%%rsp), %%rbx; add $128, %%rsp"
                     : "+a"(number), "+D"(a), "+S"(b), "+d"(c), "+r"(r10), "+r"(r8), "+r"(r9),
                       "+b"(mark), "=c"(carry)
                     :
                     : "r11", "memory");
    long after[] = {a, b, c, r10, r8, r9};
    EXPECT(carry && !mark && !memcmp(given, after, sizeof(given)), number);
    return number;
}

#define CALL_(number, a, b, c, d, e, f, ...) \
    call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define CALL(...) CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

#define TIMES_OUT(expected, ...) \
    do { \
        pthread_barrier_wait(&barrier); \
        double start = clock_time(); \
        long result = CALL(__VA_ARGS__); \
        double took = clock_time() - start; \
        EXPECT(result == (expected), result); \
        EXPECT(took > seconds - 0.02 && took < seconds * 1.35, took); \
    } while (0)

static void sleep_until_release(void)
{
    double left = release_time - clock_time();
    usleep((useconds_t)(1e6 * (left > 0 ? left : 0)));
}

static void by_pipe(int ends[2])
{
    CHECK(!pipe(ends));
}

static void by_stream(int ends[2])
{
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static void by_datagrams(int ends[2])
{
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
}

static int listener(struct sockaddr_in *address)
{
    int server = socket(AF_INET, SOCK_STREAM, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(!setsockopt(server, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int)));
    CHECK(!bind(server, (void *)address, sizeof(*address)) && !listen(server, 0));
    CHECK(!getsockname(server, (void *)address, &(socklen_t){sizeof(*address)}));
    return server;
}

static void by_tcp(int ends[2])
{
    struct sockaddr_in address;
    int server = listener(&address);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)));
    CHECK(!connect(ends[1], (void *)&address, sizeof(address)));
    ends[0] = accept(server, NULL, NULL);
}

static void by_terminal(int ends[2])
{
    struct termios modes;
    char name[64];
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(!unlockpt(ends[0]) && !ptsname_r(ends[0], name, sizeof(name)));
    ends[1] = open(name, O_RDWR | O_NOCTTY);
    CHECK(!tcgetattr(ends[1], &modes));
    cfmakeraw(&modes);
    CHECK(!tcsetattr(ends[1], TCSANOW, &modes));
}

static void *drain(void *argument)
{
    current = argument;
    unsigned char *bytes = malloc(SIZE);
    sleep_until_release();
    for (long done = 0, part; done < SIZE; done += part)
        CHECK((part = read(current->ends[0], bytes + done, SIZE - done)) > 0);
    return bytes;
}

static void *feed(void *argument)
{
    current = argument;
    for (int i = 0; i < MESSAGES; i++) {
        if (i == 2)
            sleep_until_release();
        CHECK(write(current->ends[1], data + i * 100, 100) == 100);
    }
    return NULL;
}

/* A byte out of place shifts all that follow. Comparing all would take the step engine long. */
static int is_data(const unsigned char *bytes, long size)
{
    for (long at = 0; at < size; at += size / 64 + 1)
        if (bytes[at] != data[at])
            return 0;
    return bytes[size - 1] == data[size - 1];
}

static void split(unsigned char *bytes, size_t size, struct iovec vector[4])
{
    size_t starts[] = {0, 10, size / 2, size / 2, size};
    for (int i = 0; i < 4; i++)
        vector[i] = (struct iovec){bytes + starts[i], starts[i + 1] - starts[i]};
}

static void transfer(const struct test *test)
{
    long number = test->number, result;
    int receives = number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_recvmmsg;
    int end = test->ends[!receives], flags = receives ? MSG_WAITALL : 0;
    long size = receives ? MESSAGES * 100 : SIZE;
    unsigned char *bytes = receives ? malloc(size) : data;
    struct iovec vector[4], pieces[32];
    struct mmsghdr messages[32] = {0};
    int count = receives ? MESSAGES : 32, file = memfd_create("data", 0);
    CHECK(write(file, data, SIZE) == SIZE);
    split(bytes, size, vector);
    for (int i = 0; i < count; i++) {
        pieces[i] = (struct iovec){bytes + i * (size / count), size / count};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &pieces[i], .msg_iovlen = 1};
    }
    pthread_t other;
    pthread_barrier_wait(&barrier);
    CHECK(!pthread_create(&other, NULL, receives ? feed : drain, (void *)test));
    if (number == SYS_writev || number == SYS_pwritev2)
        result = CALL(number, end, vector, 4, -1);
    else if (number == SYS_sendmsg || number == SYS_recvmsg)
        result = CALL(number, end, (&(struct msghdr){.msg_iov = vector, .msg_iovlen = 4}), flags);
    else if (number == SYS_sendmmsg || number == SYS_recvmmsg)
        result = CALL(number, end, messages, count) * (size / count);
    else if (number == SYS_sendfile)
        result = CALL(number, end, file, &(off_t){0}, size);
    else
        result = CALL(number, end, bytes, size, flags);
    EXPECT(result == size, result);
    pthread_join(other, receives ? NULL : (void **)&bytes);
    EXPECT(is_data(bytes, size), size);
}

static void limit(int end, int option)
{
    struct timeval time = {timeout.tv_sec, timeout.tv_nsec / 1000};
    CHECK(!setsockopt(end, SOL_SOCKET, option, &time, sizeof(time)));
}

static void socket_timeout(const struct test *test)
{
    struct sockaddr_in address;
    char bytes[8];
    int server = listener(&address), client = socket(AF_INET, SOCK_STREAM, 0);
    limit(server, SO_RCVTIMEO);
    limit(client, SO_SNDTIMEO);
    limit(test->ends[0], SO_RCVTIMEO);
    limit(test->ends[1], SO_SNDTIMEO);
    if (test->number == SYS_accept) {
        TIMES_OUT(-EAGAIN, SYS_accept, server);
    } else if (test->number == SYS_connect) { /* the first fills the queue */
        CHECK(!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address)));
        TIMES_OUT(-EINPROGRESS, SYS_connect, client, &address, sizeof(address));
    } else if (test->number == SYS_write) {
        while (send(test->ends[1], data, SIZE, MSG_DONTWAIT) > 0)
            continue;
        TIMES_OUT(-EAGAIN, SYS_write, test->ends[1], data, SIZE);
    } else if (test->number == SYS_recvfrom) {
        CHECK(write(test->ends[1], "abc", 3) == 3);
        TIMES_OUT(3, SYS_recvfrom, test->ends[0], bytes, sizeof(bytes), MSG_WAITALL);
    } else {
        TIMES_OUT(-EAGAIN, SYS_read, test->ends[0], bytes, sizeof(bytes));
    }
}

static void await_events(const struct test *test)
{
    aio_context_t context = 0;
    struct io_event events[2];
    struct iocb poll = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = 1, .aio_buf = POLLOUT};
    int ready = test->number == SYS_io_getevents;
    CHECK(!syscall(SYS_io_setup, 2, &context));
    CHECK(syscall(SYS_io_submit, context, ready, &(struct iocb *){&poll}) == ready);
    TIMES_OUT(ready, test->number, context, 2, 2, events, &timeout);
}

static void await_ring(const struct test *test)
{
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&timeout};
    long ring = syscall(SYS_io_uring_setup, 2, &(struct io_uring_params){0});
    if (ring < 0) /* containers forbid it */
        pthread_barrier_wait(&barrier);
    else
        TIMES_OUT(-ETIME, test->number, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                  &wait, sizeof(wait));
}

static int semaphore;

static void remove_semaphore(void)
{
    semctl(semaphore, 0, IPC_RMID);
}

static void plain_timeout(const struct test *test)
{
    struct epoll_event event;
    struct timespec own = timeout;
    long number = test->number, milliseconds = (long)(seconds * 1000);
    uint64_t signals = 1 << (SIGUSR1 - 1);
    if (number == SYS_epoll_wait || number == SYS_epoll_pwait)
        TIMES_OUT(0, number, epoll_create1(0), &event, 1, milliseconds, &signals, 8);
    else if (number == SYS_epoll_pwait2)
        TIMES_OUT(0, number, epoll_create1(0), &event, 1, &timeout);
    else if (number == SYS_rt_sigtimedwait)
        TIMES_OUT(-EAGAIN, number, &signals, NULL, &timeout, 8);
    else if (number == SYS_semtimedop)
        TIMES_OUT(-EAGAIN, number, semaphore, (&(struct sembuf){0, -1}), 1, &timeout);
    else if (number == SYS_futex)
        TIMES_OUT(-ETIMEDOUT, number, &(int){0}, 0, 0, &timeout);
    else if (number == SYS_poll)
        TIMES_OUT(0, number, NULL, 0, milliseconds);
    else if (number == SYS_pselect6)
        TIMES_OUT(0, number, 0, NULL, NULL, NULL, &own);
    else
        TIMES_OUT(0, number, &timeout);
}

/* These never block, but look for signals as they go. */
static void fill(const struct test *test)
{
    int zero = open("/dev/zero", O_RDONLY);
    void *bytes = malloc(SIZE);
    pthread_barrier_wait(&barrier);
    while (clock_time() < release_time) {
        long result = test->number == SYS_read ? CALL(SYS_read, zero, bytes, SIZE)
                                               : CALL(SYS_getrandom, bytes, SIZE);
        EXPECT(result == SIZE, result);
        usleep(10000);
    }
}

#define TEST(call, run, connect) \
    { \
#call " " #run " " #connect, run, SYS_##call, connect \
    }

static struct test tests[] = {
    TEST(write, transfer, by_pipe),
    TEST(write, transfer, by_stream),
    TEST(write, transfer, by_tcp),
    TEST(write, transfer, by_terminal),
    TEST(writev, transfer, by_pipe),
    TEST(writev, transfer, by_tcp),
    TEST(pwritev2, transfer, by_pipe),
    TEST(sendto, transfer, by_tcp),
    TEST(sendmsg, transfer, by_stream),
    TEST(sendmmsg, transfer, by_datagrams),
    TEST(sendfile, transfer, by_tcp),
    TEST(recvfrom, transfer, by_tcp),
    TEST(recvmsg, transfer, by_stream),
    TEST(recvmmsg, transfer, by_datagrams),
    TEST(read, socket_timeout, by_tcp),
    TEST(recvfrom, socket_timeout, by_stream),
    TEST(write, socket_timeout, by_stream),
    TEST(accept, socket_timeout, by_stream),
    TEST(connect, socket_timeout, by_stream),
    TEST(epoll_wait, plain_timeout, 0),
    TEST(epoll_pwait, plain_timeout, 0),
    TEST(epoll_pwait2, plain_timeout, 0),
    TEST(rt_sigtimedwait, plain_timeout, 0),
    TEST(semtimedop, plain_timeout, 0),
    TEST(futex, plain_timeout, 0),
    TEST(poll, plain_timeout, 0),
    TEST(pselect6, plain_timeout, 0),
    TEST(nanosleep, plain_timeout, 0),
    TEST(io_getevents, await_events, 0),
    TEST(io_pgetevents, await_events, 0),
    TEST(io_uring_enter, await_ring, 0),
    TEST(read, fill, 0),
    TEST(getrandom, fill, 0),
};

enum {
    COUNT = sizeof(tests) / sizeof(*tests)
};

static void *run(void *argument)
{
    struct test *test = argument;
    current = test;
    test->tid = gettid();
    if (test->connect)
        test->connect(test->ends);
    pthread_barrier_wait(&barrier);
    test->run(test);
    probe();
    return NULL;
}

static void send_ignored_signals(pid_t process)
{
    while (clock_time() < release_time && getppid() == process) {
        for (int i = 0; i < COUNT; i++)
            syscall(SYS_tgkill, process, tests[i].tid, SIGWINCH);
        kill(process, SIGCHLD);
        usleep((useconds_t)(seconds * 1e5));
    }
    _exit(0);
}

/* Places for --start and --stop. */
static __attribute__((noipa)) void announce(void)
{
    CHECK(write(1, "ready\n", 6) == 6);
}

static __attribute__((noipa)) void halfway(void)
{
}

int main(int count, char **arguments)
{
    seconds = atof(arguments[1]);
    timeout = (struct timespec){(time_t)seconds, (long)((seconds - (long)seconds) * 1e9)};
    for (int i = 0; i < SIZE; i++)
        data[i] = (unsigned char)(i % 251);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    atexit(remove_semaphore);
    pthread_barrier_init(&barrier, NULL, COUNT + 1);
    for (int i = 0; i < COUNT; i++)
        CHECK(!pthread_create(&tests[i].thread, NULL, run, &tests[i]));
    pthread_barrier_wait(&barrier);
    release_time = clock_time() + seconds;
    pthread_barrier_wait(&barrier);
    announce();
    pid_t process = getpid();
    if (count > 2 && !fork())
        send_ignored_signals(process);
    usleep((useconds_t)(seconds * 5e5));
    halfway();
    for (int i = 0; i < COUNT; i++)
        pthread_join(tests[i].thread, NULL);
    report(0);
    return read(0, &(char){0}, 1) < 0;
}
