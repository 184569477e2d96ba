#include "capture/wall/switch_log.h"

#include "capture/wall/system_call.h"
#include "capture/wall/watch.h"

void switch_log_deinit(struct switch_log *log)
{
    vector_deinit(&log->sampled_wakes);
}

void switch_log_sample(struct watch *watch, struct watched_thread *thread,
                       const struct perf_sample *source, uint64_t least, uint64_t most)
{
    struct switch_log *log = &thread->switches;
    struct tracked_thread *tracked = tracker_find_thread(watch->tracker, thread->tid);
    if (!tracked)
        return;
    /* Outside a system call, the kernel's frames are only those of the preempting interrupt. */
    struct perf_sample shown = *source;
    string_id system_call = system_call_of_sample(&watch->call_sites, watch->recording, source);
    if (!system_call && source->arch)
        shown.kernel_count = 0;
    struct walked_stack walked = perf_sample_walk(&shown, watch->walker, tracked->process);
    /* A neighbouring stack can be whole where this one cannot. */
    if (watch->session->request->deep_stacks &&
        (walked.end == STACK_COPY_ENDED || walked.end == STACK_OTHER_STACK))
        thread->shuns_probe = thread->shuns_windows = true;
    log->sighting = (struct sample){
        .time = source->origin.time,
        .count = thread->shuns_probe && thread->shuns_windows
                     ? 0
                     : MAX(MIN(log->unsampled + 1, most), least),
        .stack = walked.stack,
        .system_call = system_call,
        .state = STATE_RUNNABLE,
        .end = walked.end,
    };
    log->unsampled = 0;
    thread->unsighted = 0;
}

void switch_log_account(struct watched_thread *thread, uint64_t time)
{
    struct switch_log *log = &thread->switches;
    struct sample sighting = log->sighting;
    uint64_t duration = time - MIN(time, log->out_since);
    log->out_since += duration;
    sighting.time = time;
    if (log->preempted) {
        duration = (uint64_t)((double)duration * log->scale);
        log->wake_delay -= (int64_t)duration;
        sighting.weight = duration * sighting.count;
        ledger_add_sighting(&thread->ledger, &sighting);
        return;
    }
    log->wakes++;
    if (sighting.count)
        vector_push(&log->sampled_wakes, sighting);
}

void switch_log_switch(struct watched_thread *thread, uint16_t flags, uint64_t time)
{
    struct switch_log *log = &thread->switches;
    if (flags & PERF_RECORD_MISC_SWITCH_OUT) {
        log->out_since = time;
        log->preempted = flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        log->unsampled += !log->sighting.count;
        return;
    }
    if (log->out_since)
        switch_log_account(thread, time);
    switch_log_gap(log);
}

void switch_log_gap(struct switch_log *log)
{
    log->out_since = log->sighting.count = 0;
}

void switch_log_share_wake_delay(struct watched_thread *thread)
{
    struct switch_log *log = &thread->switches;
    if (log->wakes && log->wake_delay > 0) {
        vector_for_each(sighting, &log->sampled_wakes) {
            sighting->weight = (uint64_t)log->wake_delay / log->wakes * sighting->count;
            ledger_add_sighting(&thread->ledger, sighting);
        }
        log->wake_delay = 0;
    }
    log->wakes = log->sampled_wakes.count = 0;
}
