#include "capture/perf/sample_stacks.h"

#include "capture/perf/open.h"
#include "capture/process/target_memory.h"
#include "capture/runtime/mixed_stack.h"

/* With --deep-stacks, stops begin a little before they are needed. */
enum {
    NEARLY_TOO_DEEP = PERF_LARGEST_STACK_COPY / 4 * 3
};

void sample_stacks_init(struct sample_stacks *stacks, struct session *session,
                        struct event_set *events)
{
    *stacks = (struct sample_stacks){session, events,
                                     stack_walker_create(session->recording, session->tracker)};
    stack_walker_read_code(stacks->walker, target_memory_read);
    stack_walker_extend(stacks->walker, outer_stacks_extend, &stacks->outer);
}

void sample_stacks_deinit(struct sample_stacks *stacks)
{
    snapshot_readers_destroy(stacks->readers);
    stack_walker_destroy(stacks->walker);
    stack_holes_deinit(&stacks->holes);
    outer_stacks_deinit(&stacks->outer);
}

static void start_readers(struct sample_stacks *stacks)
{
    struct session *session = stacks->session;
    if (stacks->readers || (!session->runtimes.interpreters.count && !stacks->outer.threads.count))
        return;
    struct error *error = snapshot_readers_create(stacks->events, &session->runtimes,
                                                  &stacks->outer, &stacks->readers);
    if (error)
        recording_add_note(session->recording, "an interpreter's frames are missing: %s",
                           error->message);
    error_discard(error);
}

void sample_stacks_update(struct sample_stacks *stacks)
{
    runtime_instances_update(&stacks->session->runtimes);
    runtime_instances_sweep(&stacks->session->runtimes);
    start_readers(stacks);
}

bool sample_stacks_reads_memory(const struct sample_stacks *stacks)
{
    const struct runtime_instances *runtimes = &stacks->session->runtimes;
    return runtimes->interpreters.count || runtimes->jits.count || stacks->outer.threads.count;
}

struct sample_snapshot sample_stacks_snapshot(struct sample_stacks *stacks,
                                              struct tracked_thread *thread,
                                              const struct perf_origin *origin)
{
    struct sample_snapshot snapshot = {0};
    if (stacks->readers)
        snapshot = snapshot_readers_take(stacks->readers, origin);
    runtime_snapshot_name_thread(&stacks->session->runtimes, &snapshot.runtime, thread);
    return snapshot;
}

struct walked_stack sample_stacks_walk(struct sample_stacks *stacks, struct tracked_thread *thread,
                                       const struct perf_sample *sample,
                                       const struct sample_snapshot *snapshot,
                                       struct deep_stacks *deep)
{
    if (!sample->arch)
        return perf_sample_walk(sample, stacks->walker, thread->process);
    struct unwind_input input = perf_sample_input(sample);
    if (deep)
        deep_stacks_reach(deep, sample, &input);
    struct thread_state_copy copy = {thread,
                                     sample->origin.time,
                                     &input,
                                     sample->kernel_chain,
                                     sample->kernel_count,
                                     &snapshot->runtime};
    outer_stacks_begin(&stacks->outer, sample->origin.tid, &snapshot->pages, deep);
    struct walked_stack walked =
        mixed_stack_walk(&stacks->session->runtimes, stacks->walker, &copy);
    bool was_extended = stack_walker_was_extended(stacks->walker);
    if (was_extended)
        outer_stacks_end(&stacks->outer, &input);
    /* Only --deep-stacks has the means to know that a thread stood still. */
    walked.is_estimated |= was_extended && !(deep && stacks->outer.is_exact);
    stack_holes_fill(&stacks->holes, sample, was_extended ? STACK_COPY_ENDED : walked.end);
    if (deep) {
        uint64_t depth =
            vector_last(stack_walker_frames(stacks->walker))->stack_pointer - input.stack_address;
        deep_stacks_observe(deep, sample,
                            depth > MIN(sample->stack_size, NEARLY_TOO_DEEP) ||
                                stack_end_is_beyond_copy(walked.end));
    }
    return walked;
}

void sample_stacks_forget(struct sample_stacks *stacks, uint32_t tid)
{
    stack_holes_forget(&stacks->holes, tid);
    outer_stacks_forget(&stacks->outer, tid);
}
