/* The inside of a tracker, for the files that make it up. */
#pragma once

#include "recording/tracker/exit_watch.h"
#include "recording/tracker/tracker.h"

#define DELETED " (deleted)" /* what the kernel adds to the path of such a file */

struct process_state {
    struct tracked_process tracked;
    uint32_t parent_pid;
    size_t thread_count;
    struct address_space space;
    bool knows_isa;
    bool undescribed; /* /proc has not been read since its exec */
    bool is_watched;  /* its parent has been looked for, and its exit is awaited */
    uint64_t next_look;
    module_id jit_module; /* none until it maps anonymous code */
    struct jit *jit;
    bool missed; /* it did not exist at the last restart, though no exit had been reported */
};

struct tracker {
    struct recording *recording;
    struct binaries *binaries;
    bool live;
    uint64_t time;
    struct map processes; /* pid -> struct process_state */
    struct map threads;   /* tid -> struct tracked_thread */
    struct address_space kernel;
    struct exit_watch exits;
    struct map modules;       /* a binary and a path -> its module, until the next restart */
    struct map missing_files; /* hashes of those that were looked for in vain, when not live */
};

static inline struct process_state *process_state_of(struct tracked_process *process)
{
    return (struct process_state *)process;
}

/* Finds the process, or adds it without any thread. */
struct process_state *tracker_process(struct tracker *tracker, uint32_t pid, uint64_t time);
void tracker_end_process(struct tracker *tracker, struct process_state *process, uint64_t time);

/* Fills in a live process's row from /proc, if it still has the name that its row has. */
void tracker_describe_process(struct tracker *tracker, struct process_state *process);

/* Gives a child the mappings of its parent. */
void tracker_copy_mappings(struct tracker *tracker, const struct process_state *parent,
                           struct process_state *child, uint64_t time);
