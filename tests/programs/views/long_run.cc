// Two threads that repeat themselves for as many seconds as the argument says, with every way of
// leaving a function: a return, a tail call, an exception, longjmp, a signal and a coroutine.
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <sys/time.h>
#include <thread>
#include <ucontext.h>

#define APART __attribute__((noinline))

static thread_local volatile long sink;
static thread_local std::jmp_buf back;
static thread_local ucontext_t scheduler, coroutine;

static inline long mix(long value)
{
    return value % 3 ? value * 7 : value + sink;
}

APART static long even(long value)
{
    return mix(value) + 1;
}

APART static long odd(long value)
{
    return even(value + 1);
}

static long (*volatile const choices[])(long) = {even, odd};

APART static long descend(int depth, long value)
{
    if (!depth)
        return choices[value & 1](value);
    sink = descend(depth - 1, mix(value) & 255);
    sink = descend(depth - 1, value + 1);
    return sink;
}

APART static void leave(bool throws)
{
    if (throws)
        throw 1;
    std::longjmp(back, 1);
}

static void on_timer(int)
{
    even(1);
}

static void take_turns()
{
    for (;;) {
        descend(3, 1);
        swapcontext(&coroutine, &scheduler);
    }
}

static void work(std::chrono::duration<double> time)
{
    static thread_local char stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, sizeof(stack)};
    makecontext(&coroutine, take_turns, 0);
    auto end = std::chrono::steady_clock::now() + time;
    for (volatile long round = 0; std::chrono::steady_clock::now() < end; round = round + 1) {
        for (long i = 0; i < 1000; i++)
            descend(4, i);
        try {
            if (!setjmp(back))
                leave(round & 1);
        } catch (int) {
            swapcontext(&scheduler, &coroutine);
        }
    }
}

int main(int, char **arguments)
{
    std::signal(SIGALRM, on_timer);
    itimerval timer = {{0, 20000}, {0, 20000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    std::chrono::duration<double> time(std::atof(arguments[1]));
    std::thread other(work, time);
    work(time);
    other.join();
}
