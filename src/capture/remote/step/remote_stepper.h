/* Moves the threads of a halted target forward, and tells the flow of every instruction. */
#pragma once

#include "capture/remote/backtrace.h"
#include "capture/remote/step/interrupt_delay.h"
#include "capture/remote/step/run_plan.h"
#include "capture/remote/step/task_switches.h"
#include "capture/remote/step/thread_calls.h"

struct remote_stepped_thread {
    uint64_t id;
    struct stepped_cpu cpu;
    struct remote_instruction at; /* what it will do next */
    uint8_t signal;               /* that it is to get first, or 0 */
    bool asleep;                  /* it did not finish its last step, and others have gone on */
    bool gone;
    unsigned idle_steps; /* in a row that did not move it */

    /* Before this step, where that is needed to tell what the step did. */
    enum thread_call thread_call;
    bool knows_stack_pointer;
    uint64_t stack_pointer;
    u64_vector interrupted; /* where its signal handlers are to return to */
};

struct remote_stepper {
    struct remote_target *target;
    struct flow *flow;
    struct fetcher code;
    struct backtrace backtrace;
    VECTOR(struct remote_stepped_thread *) threads;
    struct task_switches switches;
    struct run_plan plan;
    struct interrupt_delay delay;
    bool runs_plans;
    bool has_moved; /* so a thread that is found from now on has just been born */
    bool threads_may_be_new;

    const char *stop_symbol;
    u64_vector stops;
    size_t images_searched; /* how many were placed when `stops` was filled */
    bool has_stop_symbol;
    bool reached_stop;
    uint64_t stop_address;

    uint64_t next_tick;
};

/* Traces until the target comes to the stop symbol or ends, or the session is to stop. Set
 * `target`, `flow` and `stop_symbol`, and zero the rest. */
MUST_CHECK struct error *remote_stepper_run(struct remote_stepper *stepper);
void remote_stepper_deinit(struct remote_stepper *stepper);

/* Writes what is pending, and keeps the session going. Takes a stepper. */
MUST_CHECK struct error *remote_stepper_tick(void *context);

/* --- For remote_stepper.c, from remote_stepper_observe.c --- */

/* Starts to follow a thread from where it stands. */
MUST_CHECK struct error *remote_stepper_adopt(struct remote_stepper *stepper, uint64_t id);
/* Reads what remote_stepper_observe() will need to know of the time before a step. */
MUST_CHECK struct error *remote_stepper_prepare(struct remote_stepper *stepper,
                                                struct remote_stepped_thread *thread);
/* After a step, or a run along `stepper->plan`, whether or not it was this thread that stopped. */
MUST_CHECK struct error *remote_stepper_observe(struct remote_stepper *stepper,
                                                struct remote_stepped_thread *thread, bool by_plan);
