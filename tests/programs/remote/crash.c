/*
 * Firmware that faults, and whose handler then never returns. It first survives a fault and a
 * system call. By default it calls through a pointer that was overwritten.
 *   -DTAIL      jumps through it instead
 *   -DLOADS     loads from an address that is not there
 *   -DSURVIVES  only the fault and the call that it survives
 */
#include "board.h"

#define KEPT __attribute__((noinline))

void (*volatile callback)(void) = (void (*)(void))0xdeadbee0;
volatile unsigned is_fatal, blinks;

KEPT void blink(void)
{
    blinks++;
}

KEPT void halt(void)
{
    for (;;)
        continue;
}

void on_exception(void)
{
    if (!is_fatal)
        return;
    blink();
    halt();
}

void on_timer(void)
{
}

void other_cpu(void)
{
}

KEPT void dispatch(void)
{
#if defined(LOADS)
    cause_fault();
#elif defined(TAIL)
    __attribute__((musttail)) return callback(); /* the jump */
#else
    callback(); /* the call */
#endif
    blinks++;
}

int main(void)
{
    cause_fault();
    call_system();
#ifdef SURVIVES
    halt();
#endif
    is_fatal = 1;
    dispatch();
    power_off();
}
