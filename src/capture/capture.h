/*
 * What the user asked to record, and the captures that can do it. A capture runs like this:
 *
 *     set up; whatever fails here leaves no file, and the command has not run
 *     session_begin()
 *     until the target ends or session_should_stop(): collect, and session_tick() often
 *     let go of the target
 *     session_finish()
 *     session_wait_for_command(), if there is one
 */
#pragma once

#include "base/registry.h"
#include "recording/model/recording.h"

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_CGROUP,
    TARGET_MACHINE,
    TARGET_REMOTE,
    TARGET_QEMU,
};

enum trace_engine {
    ENGINE_TRANSLATE,
    ENGINE_STEP,
    ENGINE_BTS
};

/* Strings are NULL and numbers 0 where the user gave none. */
struct capture_request {
    enum recording_mode mode;
    enum target_kind target;
    char *const *command; /* the target, QEMU's command, or one that only sets how long to record */
    u32_vector pids;
    bool no_children;
    const char *cgroup;
    const char *remote;
    bool no_halt;
    string_vector images; /* ELF[@ADDRESS] */

    uint64_t duration; /* ns */
    uint64_t rounds;
    uint64_t max_size; /* bytes */
    bool kill;
    const char *threads, *exclude_threads;

    uint64_t frequency;   /* Hz, the mode's default filled in; 0 only with `period` */
    string_vector events; /* as given, so each may be a list */
    uint64_t period;
    bool deep_stacks;
    bool wakers;
    uint32_t raw_stack; /* bytes */

    enum trace_engine engine;
    const char *start_symbol, *stop_symbol;
    string_vector inside;
    string_vector timed;
    bool no_arguments;
    uint64_t trigger; /* ns */
    bool counts;
    bool repeatable;
    bool no_cache;
    uint64_t last;
};

/* Whether --threads and --exclude-threads let a thread of this name in. */
bool capture_wants_thread(const struct capture_request *request, const char *name);

/* The target in a few words, or its command line. The caller frees it. */
char *capture_describe_target(const struct capture_request *request);

struct session;

struct capture {
    const char *name;
    /* Exactly one capture accepts each request. */
    bool (*accepts)(const struct capture_request *request);
    struct error *(*run)(struct session *session);
};

/* REGISTRY_ADD(capture, cpu_capture); */
REGISTRY_DECLARE(capture);
