/* Exceptions out of a library, longjmp, cancellation, coroutines and backtrace. */
#include "check.h"
#include <execinfo.h>
#include <stdexcept>
#include <string>

struct Guard {
    ~Guard()
    {
        probe();
    }
};

static ucontext_t caller, coroutine;
static jmp_buf escape;

static void *sleeper(void *)
{
    Guard guard;
    for (;;)
        pause();
}

static void produce()
{
    for (;;) {
        probe();
        swapcontext(&coroutine, &caller);
    }
}

static __attribute__((noipa)) void look_back()
{
    void *frames[8];
    CHECK(backtrace(frames, 8) >= 4 && frames[1] == __builtin_return_address(0));
    longjmp(escape, 1);
}

int main()
{
    for (int i = 0; i < 100; i++) {
        try {
            Guard guard;
            (void)std::string("abc").substr(10);
            abort();
        } catch (const std::out_of_range &) {
        }
    }
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, sleeper, nullptr);
    pthread_cancel(thread);
    CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED && probes == 101);
    static char stack[65536];
    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, sizeof(stack)};
    makecontext(&coroutine, produce, 0);
    for (int i = 0; i < 100; i++)
        swapcontext(&caller, &coroutine);
    if (!setjmp(escape))
        look_back();
    return report(0);
}
