/*
 * A thread of footfall that serves targets. ptrace takes every call for a tracee from the thread
 * that seized it, so each tracer has address spaces of its own. Today a recording has one tracer.
 */
#pragma once

#include "capture/trace/translate/control/spare_caches.h"
#include "capture/trace/translate/control/translator.h"

struct translated_space;

struct tracer {
    struct translator *translator;
    struct waiting waiting;
    struct map threads;   /* tid -> struct translated_thread */
    struct map unclaimed; /* tid -> first stop, of new threads whose parent has yet to report */
    VECTOR(struct translated_space *) spaces;
    struct spare_caches spares;
    struct superblock_plan plan; /* room to work in */

    bool leaving;
    uint64_t leaving_since;
    uint64_t next_deadline; /* the earliest end of a deferred tick, or UINT64_MAX */
    struct error *error;
};

/* Call both on the thread that traces. */
void tracer_init(struct tracer *tracer, struct translator *translator);
void tracer_deinit(struct tracer *tracer);

/* Lets go of every thread, and ends with `error` unless it is NULL. */
void tracer_leave(struct tracer *tracer, struct error *error);

/* Tells the user why a process is not traced, as an error if nothing is yet. It takes `reason`. */
void tracer_explain(struct tracer *tracer, const struct tracked_process *process,
                    struct error *reason);

static inline struct session *tracer_session(const struct tracer *tracer)
{
    return tracer->translator->session;
}
