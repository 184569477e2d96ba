/* What the programs for wall-clock tests share. Each prints "ready" once it can be looked at. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") /* after a call: no tail call */

static inline double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline __attribute__((always_inline)) void spin_until(double time)
{
    while (now() < time)
        for (volatile int i = 0; i < 2000; i++)
            continue;
}

static inline __attribute__((always_inline)) void sleep_for(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

static inline pthread_t start_thread_named(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument))
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

static inline void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static inline void await_end_of_input(void)
{
    for (char byte; read(0, &byte, 1) > 0;)
        continue;
}
