#include "capture/perf/tasks.h"

#include "base/clock.h"
#include "capture/process/cgroup.h"
#include "capture/process/procfs.h"

/* The ids of a task that is so far through its exit that it has given them up. */
#define NO_ID UINT32_MAX
#define EXIT_DURATION (200 * NS_PER_MS)
#define RESCAN_INTERVAL (250 * NS_PER_MS)

void perf_tasks_deinit(struct perf_tasks *tasks)
{
    vector_deinit(&tasks->departures);
    map_deinit(&tasks->unmapped);
    map_deinit(&tasks->loading);
    map_deinit(&tasks->scanned);
}

static bool samples_whole_cpus(const struct perf_tasks *tasks)
{
    enum target_kind target = tasks->session->request->target;
    return target == TARGET_MACHINE || target == TARGET_CGROUP;
}

struct error *perf_tasks_begin(struct perf_tasks *tasks, const struct event_set *events)
{
    struct session *session = tasks->session;
    const struct capture_request *request = session->request;
    uint64_t time = session->recording->info.start_time;
    AUTO(vector_deinit) u32_vector pids = {0};
    bool is_contained = samples_whole_cpus(tasks) && procfs_in_pid_namespace();
    tasks->name_of_zero = is_contained ? "[outside]" : "swapper";
    if (is_contained && request->target == TARGET_MACHINE)
        recording_add_note(session->recording,
                           "processes outside footfall's pid namespace are all shown as [outside], "
                           "without their own frames; in a container, add --pid=host");
    if (request->target == TARGET_MACHINE)
        procfs_list_numbers("/proc", &pids);
    else if (request->target == TARGET_CGROUP)
        cgroup_list_processes(events->cgroup_folder, &pids);
    vector_for_each(pid, &pids)
        error_discard(tracker_scan(session->tracker, *pid, time));
    if (request->target == TARGET_PROCESSES)
        vector_for_each(pid, &request->pids)
            TRY(tracker_scan(session->tracker, *pid, time));
    vector_for_each(pid, &events->processes)
        if (!tracker_find_process(session->tracker, *pid))
            error_discard(tracker_scan(session->tracker, *pid, time));
    return NULL;
}

static struct tracked_thread *nameless_thread(struct tracker *tracker, uint32_t id,
                                              const char *name, uint64_t time)
{
    struct tracked_thread *thread = tracker_find_thread(tracker, id);
    if (!thread) {
        thread = tracker_thread(tracker, id, id, time);
        tracker_rename(tracker, thread, name);
    }
    return thread;
}

struct tracked_thread *perf_tasks_thread(struct perf_tasks *tasks, const struct perf_origin *origin)
{
    struct tracker *tracker = tasks->session->tracker;
    if (origin->pid == NO_ID || origin->tid == NO_ID)
        return nameless_thread(tracker, NO_ID, "[exited]", origin->time);
    if (!origin->tid)
        return nameless_thread(tracker, 0, tasks->name_of_zero, origin->time);
    struct tracked_thread *thread = tracker_find_thread(tracker, origin->tid);
    bool stale = UNLIKELY(tasks->loss_time) &&
                 map_value(&tasks->scanned, origin->pid) < tasks->loss_time &&
                 map_value(&tasks->scanned, origin->pid) + RESCAN_INTERVAL < origin->time;
    if (LIKELY(thread && !stale))
        return thread;
    if (stale)
        map_at(&tasks->scanned, origin->pid)->value = origin->time;
    if (stale || !tracker_find_process(tracker, origin->pid))
        error_discard(tracker_scan(tracker, origin->pid, origin->time));
    return tracker_thread(tracker, origin->pid, origin->tid, origin->time);
}

bool perf_tasks_is_loading(struct perf_tasks *tasks, uint32_t tid, enum stack_end end)
{
    if (end != STACK_NO_USER_STATE)
        map_remove(&tasks->loading, tid);
    return map_find(&tasks->loading, tid);
}

void perf_tasks_note_loss(struct perf_tasks *tasks, uint64_t time)
{
    tasks->loss_time = time;
}

static void end_thread(struct perf_tasks *tasks, uint32_t tid, uint64_t time)
{
    const struct perf_listener *listener = tasks->listener;
    struct tracked_thread *thread = tracker_find_thread(tasks->session->tracker, tid);
    if (!thread)
        return;
    if (listener->ended)
        listener->ended(listener->context, thread, time);
    map_remove(&tasks->scanned, tid);
    map_remove(&tasks->loading, tid);
    tracker_exit(tasks->session->tracker, thread, time);
}

/* Ends those that left before `time`, and the one whose number `tid` is about to be used again. */
static void end_departures(struct perf_tasks *tasks, uint64_t time, uint32_t tid)
{
    size_t kept = 0;
    vector_for_each(departure, &tasks->departures) {
        if (departure->time < time || departure->tid == tid)
            end_thread(tasks, departure->tid, departure->time);
        else
            tasks->departures.items[kept++] = *departure;
    }
    tasks->departures.count = kept;
}

void perf_tasks_settle(struct perf_tasks *tasks, uint64_t time)
{
    end_departures(tasks, time - MIN(time, EXIT_DURATION), NO_ID);
}

static void announce(struct perf_tasks *tasks, struct tracked_thread *thread, uint64_t time)
{
    if (tasks->listener->began)
        tasks->listener->began(tasks->listener->context, thread, time);
}

static void take_fork(struct perf_tasks *tasks, const struct perf_task *task, uint64_t time)
{
    struct tracker *tracker = tasks->session->tracker;
    if (tasks->session->request->no_children && task->pid != task->parent_pid)
        return;
    end_departures(tasks, 0, task->tid);
    if (tracker_find_thread(tracker, task->tid))
        return; /* a scan came first */
    perf_tasks_thread(tasks, &(struct perf_origin){task->parent_pid, task->parent_tid, time});
    if (!tracker_find_thread(tracker, task->tid))
        announce(
            tasks,
            tracker_clone(tracker, task->parent_pid, task->parent_tid, task->pid, task->tid, time),
            time);
}

static void take_exit(struct perf_tasks *tasks, const struct perf_task *task, uint64_t time)
{
    struct recording *recording = tasks->session->recording;
    const struct tracked_thread *thread = tracker_find_thread(tasks->session->tracker, task->tid);
    if (!thread)
        return;
    /* The kernel takes a process's events away as it gains privileges, and reports an exit. */
    if (map_remove(&tasks->unmapped, task->tid) && !samples_whole_cpus(tasks))
        recording_add_note(recording,
                           "%s was not sampled: the kernel forbids that for a program that "
                           "changes its privileges or cannot be read; use -a or --cgroup as root",
                           recording_string(recording, recording->threads.items[thread->id].name));
    if (samples_whole_cpus(tasks))
        vector_push(&tasks->departures, (struct departure){task->tid, time});
    else
        end_thread(tasks, task->tid, time);
}

static void take_name(struct perf_tasks *tasks, const struct perf_event_header *record,
                      uint64_t time)
{
    struct tracker *tracker = tasks->session->tracker;
    struct perf_task task;
    const char *name = NULL;
    if (!perf_decode_name(perf_record_at(record), &task, &name) || !task.tid)
        return;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        end_departures(tasks, 0, task.pid);
        map_at(&tasks->unmapped, task.pid);
        map_at(&tasks->loading, task.pid);
        announce(tasks, tracker_exec(tracker, task.pid, name, time), time);
    } else {
        tracker_rename(tracker,
                       perf_tasks_thread(tasks, &(struct perf_origin){task.pid, task.tid, time}),
                       name);
    }
}

void perf_tasks_take(struct perf_tasks *tasks, const struct perf_event_header *record,
                     const struct perf_origin *origin)
{
    struct perf_task task;
    struct mapped_file file;
    if (record->type == PERF_RECORD_FORK && perf_decode_task(perf_record_at(record), &task) &&
        task.tid) {
        take_fork(tasks, &task, origin->time);
    } else if (record->type == PERF_RECORD_EXIT &&
               perf_decode_task(perf_record_at(record), &task) && task.tid) {
        take_exit(tasks, &task, origin->time);
    } else if (record->type == PERF_RECORD_COMM) {
        take_name(tasks, record, origin->time);
    } else if (record->type == PERF_RECORD_MMAP2 && origin->tid &&
               perf_decode_mapping(perf_record_at(record), &task, &file)) {
        map_remove(&tasks->unmapped, origin->pid);
        tracker_map(tasks->session->tracker, perf_tasks_thread(tasks, origin)->process, &file,
                    origin->time);
    }
}
