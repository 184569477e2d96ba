/* Stacks that the kernel cannot copy whole. */
#include "cpu/busy.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH = 3000,
    LARGE = 100 << 10
};

static volatile long sink;

FRAME static void leaf(void)
{
    burn(100000);
}

FRAME static void work(long ms)
{
    FOR_MS(ms)
        leaf();
}

FRAME static void descend(int depth, void (*bottom)(long), long argument)
{
    volatile char padding[32];
    padding[0] = 1;
    if (depth > 1)
        descend(depth - 1, bottom, argument);
    else
        bottom(argument);
    sink += padding[0];
}

FRAME static void recursion(long ms)
{
    descend(DEPTH, work, ms);
}

FRAME static void large(int depth, long ms)
{
    volatile char frame[LARGE];
    frame[0] = 1;
    if (depth > 1)
        large(depth - 1, ms);
    else
        work(ms);
    sink += frame[0];
}

FRAME static void large_frames(long ms)
{
    large(3, ms);
}

static volatile long handler_ms;

FRAME static void handler(int number)
{
    work(handler_ms);
}

FRAME static void other_stack(long ms)
{
    stack_t stack = {.ss_sp = malloc(LARGE), .ss_size = LARGE};
    handler_ms = ms;
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

/* The two callers make the very same frames, so only a stop at the sample tells them apart. */
FRAME static void left_leaf(long rounds)
{
    burn(rounds);
    sink = 1;
}

FRAME static void right_leaf(long rounds)
{
    burn(rounds);
    sink = 2;
}

FRAME static void cross(void (*bottom)(long))
{
    volatile char frame[LARGE];
    frame[0] = 1;
    bottom(3000);
    sink += frame[0];
}

FRAME static void left(void)
{
    cross(left_leaf);
}

FRAME static void right(void)
{
    cross(right_leaf);
}

/* A third of the time is shallow, which must not gain from the others' stops. */
FRAME static void shallow_leaf(long rounds)
{
    burn(rounds);
    sink = 3;
}

FRAME static void alternate(long ms)
{
    FOR_MS(ms) {
        for (int i = 0; i < 50; i++) {
            left();
            right();
            shallow_leaf(3000);
        }
    }
}

FRAME static void *masked_worker(void *ms)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    large(3, (long)ms);
    return NULL;
}

FRAME static void masked(long ms)
{
    pthread_t thread;
    pthread_create(&thread, NULL, masked_worker, (void *)ms);
    pthread_join(thread, NULL);
}

static void fail(int number)
{
    _exit(100 + number);
}

/* Fails if it notices the stops: by a signal, or by a wait that its child's end interrupts. */
FRAME static void watchful(long ms)
{
    struct epoll_event event;
    int nothing = epoll_create1(0);
    signal(SIGWINCH, fail);
    signal(SIGURG, fail);
    FOR_MS(ms) {
        large(3, 5);
        pid_t child = fork();
        if (!child)
            _exit(0);
        if (epoll_wait(nothing, &event, 1, 3) < 0)
            exit(errno);
        waitpid(child, NULL, 0);
    }
}

/* Its owner can then no longer read the process's memory. */
__attribute__((constructor)) static void seal_memory(void)
{
    if (getenv("SEAL_MEMORY"))
        prctl(PR_SET_DUMPABLE, 0);
}

SCENARIOS({"recursion", recursion}, {"large_frames", large_frames}, {"other_stack", other_stack},
          {"alternate", alternate}, {"masked", masked}, {"watchful", watchful})
