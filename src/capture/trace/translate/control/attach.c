#include "capture/trace/translate/control/attach.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/process/interrupted_call.h"
#include "capture/process/procfs.h"
#include "capture/process/refusal.h"
#include "capture/process/tracee.h"
#include "capture/targets.h"
#include "capture/trace/translate/control/code_changes.h"
#include "capture/trace/translate/control/exec_check.h"
#include <errno.h>

#define STOP_PATIENCE (5 * NS_PER_MS)

static struct error *launch(struct tracer *tracer)
{
    struct launch *command = &tracer_session(tracer)->command;
    uint32_t pid = (uint32_t)command->pid;
    const char *obstacle = exec_check_obstacle(pid, command->path);
    if (obstacle)
        return error_remedy(error_create("%s %s", command->path, obstacle), "run footfall as root");
    TRY(tracee_seize(pid, SEIZE_OPTIONS));
    struct translated_space *space = space_create(tracer, pid, NULL);
    space->filters_known = true;
    space_add_thread(space, pid, pid)->mode = THREAD_LAUNCHING;
    launch_release(command);
    return NULL;
}

/* One that has just ended, or that a seized thread has just created, is no failure. */
static struct error *seize(struct translated_space *space, uint32_t pid, uint32_t tid, bool *seized)
{
    struct thread_status status;
    uint64_t call_began = interrupted_call_find_start(tid);
    struct error *error = tracee_seize(tid, SEIZE_OPTIONS);
    if (error && (!procfs_read_status(tid, &status) || !status.has_memory ||
                  status.tracer == (uint32_t)gettid()))
        error_destroy(TAKE(error));
    else if (!error) {
        struct translated_thread *thread = space_add_thread(space, pid, tid);
        thread->resumption.began = call_began;
        thread->tracked =
            tracker_thread(tracer_session(space->tracer)->tracker, pid, tid, clock_now());
        *seized = true;
    }
    return error;
}

static struct error *seize_all(struct translated_space *space, uint32_t pid)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    for (bool seized = true; seized;) {
        seized = false;
        TRY(procfs_list_threads(pid, &tids));
        vector_for_each(tid, &tids)
            if (!map_find(&space->tracer->threads, *tid))
                TRY(seize(space, pid, *tid, &seized));
    }
    return space->threads.count ? NULL : refusal_explain(pid, ESRCH);
}

/* What this stop did to a call would stand if the recorder died before admitting the thread. */
static void stop_harmlessly(struct translated_thread *thread)
{
    int wait_status;
    if (!tracee_interrupt(thread->tid) ||
        !waiting_for_stop(&thread->space->tracer->waiting, thread->tid, STOP_PATIENCE,
                          &wait_status) ||
        tracee_stop_of_status(wait_status).kind == TRACEE_JOB_STOPPED)
        return;
    thread->resumption.stopped_at = clock_now();
    interrupted_call_resume(thread->tid, thread->resumption.began);
}

static struct error *check_features(uint32_t pid)
{
    AUTO_FREE char *status = file_read_text("/proc/%u/status", pid);
    const char *features = status ? strstr(status, "\nx86_Thread_features:\tshstk") : NULL;
    return features ? error_create("cannot trace process %u: it uses a shadow stack", pid) : NULL;
}

static struct error *attach(void *context, uint32_t pid)
{
    struct tracer *tracer = context;
    struct thread_status status = {0};
    if (procfs_read_status(pid, &status))
        pid = status.pid;
    /* A child of a process that is already seized will be reported by its parent. */
    if (tracker_find_process(tracer_session(tracer)->tracker, pid) ||
        status.tracer == (uint32_t)gettid())
        return NULL;
    TRY(refusal_check(pid));
    TRY(check_features(pid));
    TRY(tracker_scan(tracer_session(tracer)->tracker, pid, clock_now()));
    /* Only to learn whether the symbols exist, in code that may never run. */
    AUTO(vector_deinit) u64_vector bounds = {0};
    trace_session_find_all_bounds(&tracer->translator->trace,
                                  tracker_find_process(tracer_session(tracer)->tracker, pid),
                                  &bounds, &bounds);
    struct translated_space *space = space_create(tracer, pid, NULL);
    struct error *error = seize_all(space, pid);
    vector_for_each(member, &space->threads)
        stop_harmlessly(*member);
    space->leaving = error;
    return error;
}

struct error *attach_to_targets(struct tracer *tracer)
{
    struct session *session = tracer_session(tracer);
    TRY(session->request->target == TARGET_COMMAND ? launch(tracer)
                                                   : targets_attach(session, attach, tracer));
    vector_for_each(space, &tracer->spaces)
        if ((*space)->threads.count)
            code_changes_note_descriptors((*space)->threads.items[0]);
    return NULL;
}
