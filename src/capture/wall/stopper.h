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

struct stop {
    /* The request. */
    uint32_t pid, tid;
    size_t copy_size;     /* of each stack */
    uint64_t other_stack; /* where to copy from besides the stack pointer, or 0 */
    uint64_t weight;      /* for the caller */

    /* The result. */
    bool taken; /* false if it blocked or ended first, or on refusal */
    struct error *refusal;
    uint64_t asked_at, stopped_at, released_at; /* `stopped_at` is when the worker learned of it */
    uint64_t halted;                            /* ns for which the thread stood still */
    enum isa isa;
    struct registers registers;
    struct tracee_call call;
    bool interrupted;    /* the stop made its call fail or return early, and that stands */
    bool repeated;       /* the stop cut its call short, and the call is made again */
    struct buffer stack; /* from the red zone below sp */
    uint64_t stack_address;
    struct buffer other_bytes;

    struct stop *next;
};

void stop_destroy(struct stop *stop);

struct stopper;

/* `child` is the command that footfall started, or 0. It is never reaped here. */
struct stopper *stopper_create(uint32_t child);
/* Every thread has been let go on return. */
void stopper_destroy(struct stopper *stopper);

/* Takes a copy of the request. False if too many stops are under way. */
bool stopper_ask(struct stopper *stopper, const struct stop *request);

/* Ctrl-Z is held back while the stopper lives, since a suspended worker would leave its thread
 * stopped. Call this often: it lets a pending one through once no stop is under way. */
void stopper_allow_suspension(struct stopper *stopper);

/* A stop that is over, which the caller owns; or NULL. */
struct stop *stopper_collect(struct stopper *stopper);
