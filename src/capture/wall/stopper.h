/*
 * Copies a running thread's registers and stack during one brief ptrace stop. The thread is traced
 * only from just before the stop until just after it, so its signals and job control stay its own.
 *
 * A thread that is waiting for a CPU stops only when it gets one, and must then be let go at once.
 * So each stop is made by a worker that has nothing else to do.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "capture/process/tracee.h"
#include "capture/runtime/snapshot.h"

struct brief_stop {
    /* The request. */
    uint32_t pid, tid;
    struct runtime_instances *runtimes;
    size_t copy_size;     /* of each stack */
    uint64_t other_stack; /* where to copy from besides the stack pointer, or 0 */
    /* It is not stopped once it has slept, or arrived on a CPU, more often than this. */
    uint64_t most_sleeps, most_arrivals;

    /* The result. */
    bool taken; /* false if it blocked or ended first, or on refusal */
    struct error *refusal;
    uint64_t stopped_at; /* when the worker learned of it */
    uint64_t halted;     /* ns for which the thread stood still */
    enum isa isa;
    struct registers registers;
    struct tracee_call call;
    bool was_blocking;   /* the stop kept it from sleeping in its call */
    bool cut_call;       /* the stop made its call fail or return early, and that stands */
    struct buffer stack; /* from the red zone below sp */
    uint64_t stack_address;
    struct buffer other_bytes;
    struct runtime_snapshot interpreted;

    struct brief_stop *next;
};

void stop_destroy(struct brief_stop *stop);

struct stopper;

/* `child` is the command that footfall started, or 0. It is never reaped here. */
struct stopper *stopper_create(uint32_t child);
/* Every thread has been let go on return. */
void stopper_destroy(struct stopper *stopper);

/* Takes a copy of the request. False if too many stops are under way. */
bool stopper_ask(struct stopper *stopper, const struct brief_stop *request);

/* A stop that is over, which the caller owns; or NULL. Call it often: Ctrl-Z is held back while the
 * stopper lives, since a suspended worker would leave its thread stopped, and this lets a pending
 * one through once no stop is under way. */
struct brief_stop *stopper_collect(struct stopper *stopper);
