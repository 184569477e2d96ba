/* The --wall capture, and --cpu where perf_event is denied: setting up, and the pace of rounds. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/perf/open.h"
#include "capture/perf/sampler.h"
#include "capture/process/target_memory.h"
#include "capture/scheduling.h"
#include "capture/wall/blocked.h"
#include "capture/wall/fallback.h"
#include "capture/wall/roster.h"
#include "capture/wall/round.h"
#include "capture/wall/stopper.h"
#include "capture/wall/stops.h"
#include "capture/wall/switch_windows.h"
#include "capture/wall/system_call.h"
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SETTLING_INTERVAL (90 * NS_PER_MS)
#define SHORT_SLICE (400 * NS_PER_US)
#define SHORTEST_PERIOD (100 * NS_PER_US)
/* The kernel's timer cannot be jittered. At this share of the period, the golden ratio, it is as
 * far as can be from keeping step with anything that keeps step with the period. */
#define TIMER_SHARE 0.6180339887

enum {
    SPARE_DESCRIPTORS = 320,
    EXEC_PATIENCE_MS = 1000,
    MOST_WIRES = 32768, /* each is a mapping, of which a process may have twice as many */
};

struct wall {
    struct watch watch;
    struct roster roster;
    int command_descriptor; /* readable once the command has ended; or -1 */
    uint64_t slot;          /* the number of the period in which the next round falls */
    uint32_t epoch;
};

static void wall_deinit(struct wall *wall)
{
    struct watch *watch = &wall->watch;
    stopper_destroy(watch->stopper);
    switch_windows_destroy(watch->windows);
    if (watch->sampler)
        perf_sampler_destroy(watch->sampler);
    if (watch->walker)
        stack_walker_destroy(watch->walker);
    blocked_reader_destroy(watch->blocked);
    free(watch->record_room);
    map_deinit(&watch->threads);
    map_deinit(&watch->refreshed);
    vector_deinit(&watch->samples);
    roster_deinit(&wall->roster);
    cleanup_close(&wall->command_descriptor);
}

static void on_sample(void *context, struct tracked_thread *tracked, struct sample *sample,
                      const struct perf_sample *source)
{
    struct watch *watch = &((struct wall *)context)->watch;
    struct watched_thread *thread = map_pointer(&watch->threads, tracked->tid);
    if (!thread || !thread->wanted)
        return;
    struct sample sighting = *sample;
    sighting.state = STATE_RUNNING;
    sighting.cpu = 0;
    sighting.flags &= (uint8_t)~SAMPLE_HAS_CPU;
    sighting.system_call = system_call_of_sample(&watch->call_sites, watch->recording, source);
    ledger_add_sighting(&thread->ledger, &sighting);
    timesheet_saw_running(&thread->sheet, sample->time, sample->weight);
}

static void on_began(void *context, struct tracked_thread *tracked, uint64_t time)
{
    struct wall *wall = context;
    struct watched_thread *thread = map_pointer(&wall->watch.threads, tracked->tid);
    if (thread && thread->gone_at) {
        watch_remove(&wall->watch, thread, thread->gone_at);
        thread = NULL;
    }
    if (!thread) {
        watch_add(&wall->watch, tracked->process->pid, tracked->tid, time);
        map_at(&wall->roster.members, tracked->process->pid);
    } else if (thread->id != tracked->id) { /* exec: its accounts go on under the new program */
        if (thread->id)
            watch_settle(&wall->watch, thread, time);
        watch_forget_ids(&wall->watch, thread);
    }
}

static void on_ended(void *context, struct tracked_thread *tracked, uint64_t time)
{
    struct wall *wall = context;
    struct watched_thread *thread = map_pointer(&wall->watch.threads, tracked->tid);
    if (thread) {
        thread->id = tracked->id;
        watch_remove(&wall->watch, thread, time);
    }
    if (tracked->tid == tracked->process->pid)
        map_remove(&wall->roster.members, tracked->tid);
}

static void on_lost(void *context, uint64_t count, uint64_t time)
{
    ((struct wall *)context)->watch.needs_scan = true;
}

static struct error *open_sampler(struct wall *wall)
{
    struct watch *watch = &wall->watch;
    struct perf_sampler_options options = {
        .event = "cpu-clock",
        .period = (uint64_t)((double)watch->period * TIMER_SHARE),
        .listener = {.sample = on_sample,
                     .began = on_began,
                     .ended = on_ended,
                     .lost = on_lost,
                     .context = wall},
    };
    TRY(perf_sampler_create(watch->session, &options, &watch->sampler));
    watch->sees_kernel = perf_sampler_facts(watch->sampler)->sees_kernel;
    watch->wire_limit = MOST_WIRES;
    if (watch->sees_kernel)
        watch->windows = switch_windows_create(watch);
    return NULL;
}

static void fall_back(struct watch *watch, const char *reason)
{
    static const char notice[] = "%s; running threads are stopped briefly to sample them";
    watch->stopper = stopper_create((uint32_t)watch->session->command.pid);
    recording_add_note(watch->recording, notice, reason);
    progress_notice(watch->session->progress, notice, reason);
}

static void describe_engine(struct watch *watch)
{
    struct recording *recording = watch->recording;
    const struct capture_request *request = watch->session->request;
    recording->info.engine =
        recording_intern_string(recording, watch->sampler ? "perf_event" : "ptrace");
    uint64_t frequency = MIN(request->frequency, NS_PER_SECOND / SHORTEST_PERIOD);
    recording_add_event(recording, watch->running_only ? "cpu-clock" : "wall-clock", "nanoseconds",
                        frequency, frequency ? 0 : watch->period);
    if (frequency < request->frequency)
        recording_add_note(recording, "sampled at %s Hz, the most that rounds allow",
                           text_count(frequency).text);
}

/* Until its exec the command is a copy of footfall, which is not worth a sample. */
static void release_command(struct wall *wall)
{
    struct launch *command = &wall->watch.session->command;
    if (!command->pid)
        return;
    wall->command_descriptor = (int)syscall(SYS_pidfd_open, command->pid, 0);
    launch_release(command);
    poll(&(struct pollfd){.fd = command->report, .events = POLLIN}, 1, EXEC_PATIENCE_MS);
}

static struct error *begin(struct wall *wall)
{
    struct watch *watch = &wall->watch;
    struct session *session = watch->session;
    const struct capture_request *request = session->request;
    uint64_t limit = procfs_raise_descriptor_limit();
    watch->descriptor_ceiling = (int)MIN(limit - MIN(limit, SPARE_DESCRIPTORS), INT32_MAX);
    watch->walker = stack_walker_create(watch->recording, watch->tracker);
    stack_walker_read_code(watch->walker, target_memory_read);
    watch->blocked = blocked_reader_create();
    describe_engine(watch);
    scheduling_ask_for_short_slices(SHORT_SLICE);
    roster_scan(&wall->roster, watch);
    TRY(session_begin(session));

    uint64_t start = session->begin_time;
    map_for_each(entry, &watch->threads)
        watch_restart_clock(watch, entry->pointer, start, watch->period / 2);
    if (request->duration)
        watch->deadline = start + MIN(request->duration, UINT64_MAX - start);
    if (request->rounds && request->rounds < (UINT64_MAX - start) / watch->period)
        watch->deadline = MIN(watch->deadline, start + request->rounds * watch->period);
    if (watch->sampler)
        TRY(perf_sampler_start(watch->sampler));
    else if (!watch->running_only && !access("/proc/self/stack", R_OK) && !geteuid())
        tracker_scan_kernel(watch->tracker, start);
    release_command(wall);
    wall->watch.needs_scan = true; /* a thread may have begun before perf_event did */
    return NULL;
}

static void collect(struct watch *watch)
{
    if (watch->sampler)
        perf_sampler_collect(watch->sampler);
    else
        stops_collect(watch);
}

/* Only peeks until the command has ended: a wait here could take a stop that a worker waits for. */
static bool command_has_ended(struct launch *command)
{
    siginfo_t event = {0};
    if (!command->pid || waitid(P_PID, (id_t)command->pid, &event, WEXITED | WNOHANG | WNOWAIT))
        return command->pid && launch_poll(command);
    return event.si_pid && event.si_code != CLD_TRAPPED && launch_poll(command);
}

static bool is_over(struct wall *wall)
{
    struct session *session = wall->watch.session;
    if (session_should_stop(session) || clock_now() >= wall->watch.deadline)
        return true;
    if (session->request->target == TARGET_PROCESSES && !wall->watch.threads.count)
        return true;
    return wall->watch.sampler ? perf_sampler_command_ended(wall->watch.sampler)
                               : command_has_ended(&session->command);
}

static void sleep_until(struct wall *wall, uint64_t time)
{
    struct watch *watch = &wall->watch;
    struct pollfd descriptors[] = {
        {.fd = watch->session->stop_descriptor, .events = POLLIN},
        {.fd = wall->command_descriptor, .events = POLLIN},
        {.fd = watch->sampler ? perf_sampler_descriptor(watch->sampler) : -1, .events = POLLIN},
    };
    uint64_t now = clock_now();
    struct timespec delay = clock_timespec(MAX(time, now) - now);
    ppoll(descriptors, COUNT_OF(descriptors), &delay, NULL);
}

/* Each period gets one round, at a random moment, so that rounds cannot lock on to the program's
 * own rhythm. None comes before `earliest`. */
static uint64_t schedule_round(struct wall *wall, uint64_t earliest)
{
    struct watch *watch = &wall->watch;
    uint64_t start = watch->session->begin_time;
    uint64_t slot = MAX(wall->slot, (MAX(earliest, start) - start) / watch->period);
    if (slot > wall->slot)
        recording_add_to_counter(watch->recording, COUNTER_MISSED_ROUNDS, slot - wall->slot);
    wall->slot = slot + 1;
    uint64_t jitter = hash_number(++watch->seed) % watch->period;
    return MAX(earliest, start + slot * watch->period + jitter);
}

/* Gives the time of the next. However many threads there are, rounds take at most half a CPU. */
static uint64_t run_round(struct wall *wall, enum round_kind kind)
{
    uint64_t began = clock_now(), work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    round_run(&wall->watch, &wall->roster, kind);
    recording_add_to_counter(wall->watch.recording, COUNTER_ROUNDS, 1);
    work = clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
    uint64_t now = clock_now(), rested = began + 2 * MIN(work, SETTLING_INTERVAL / 4);
    return schedule_round(wall, MAX(now, rested));
}

static struct error *tick(struct wall *wall)
{
    struct watch *watch = &wall->watch;
    struct error *error = session_tick(watch->session);
    if (wall->epoch != watch->recording->epoch)
        map_for_each(entry, &watch->threads)
            watch_forget_ids(watch, entry->pointer);
    wall->epoch = watch->recording->epoch;
    return error;
}

static struct error *sample_until_over(struct wall *wall)
{
    uint64_t start = wall->watch.session->begin_time;
    uint64_t next_round = schedule_round(wall, start), next_tick = start + SETTLING_INTERVAL;
    bool rounds_are_sparse = wall->watch.period > SETTLING_INTERVAL / 4;
    while (!is_over(wall)) {
        uint64_t next =
            MIN(MIN(next_round, wall->watch.deadline), switch_windows_next(&wall->watch));
        sleep_until(wall, rounds_are_sparse ? MIN(next, next_tick) : next);
        collect(&wall->watch);
        switch_windows_advance(&wall->watch, clock_now());
        uint64_t now = clock_now();
        bool round_is_due = now >= next_round && now < wall->watch.deadline;
        /* Ticks follow a settling round: the observer may void the ids of unsettled stacks. */
        bool tick_is_due = now >= next_tick && (round_is_due || rounds_are_sparse);
        if (round_is_due)
            next_round =
                run_round(wall, tick_is_due || rounds_are_sparse ? ROUND_SETTLING : ROUND_PLAIN);
        if (tick_is_due) {
            next_tick = now + SETTLING_INTERVAL;
            TRY(tick(wall));
        }
    }
    return NULL;
}

static void end_all_threads(struct watch *watch, uint64_t end)
{
    AUTO(vector_deinit) thread_vector threads = {0};
    watch_list(watch, &threads);
    vector_for_each(thread, &threads)
        watch_remove(watch, *thread, (*thread)->gone_at ? MIN((*thread)->gone_at, end) : end);
}

static struct error *record(struct wall *wall)
{
    struct watch *watch = &wall->watch;
    struct error *error = begin(wall);
    if (error) {
        end_all_threads(watch, 0);
        return error;
    }
    error = sample_until_over(wall);
    uint64_t now = clock_now();
    watch->deadline = MIN(watch->deadline, now);
    collect(watch);
    round_run(watch, &wall->roster, ROUND_LAST);
    if (watch->sampler)
        perf_sampler_stop(watch->sampler);
    end_all_threads(watch, watch->deadline);
    watch->recording->info.end_time = watch->deadline;
    return error;
}

/* `denial` is why perf_event cannot be used, or NULL to try it. */
static struct error *run(struct session *session, const char *denial)
{
    const struct capture_request *request = session->request;
    uint64_t period = request->frequency ? NS_PER_SECOND / request->frequency : request->period;
    AUTO(wall_deinit)
    struct wall wall = {
        .watch =
            {
                .session = session,
                .recording = session->recording,
                .tracker = session->tracker,
                .period = MAX(period, SHORTEST_PERIOD),
                .deadline = UINT64_MAX,
                .seed = clock_now(),
                .running_only = request->mode == MODE_CPU,
            },
        .command_descriptor = -1,
        .epoch = session->recording->epoch,
    };
    TRY(session_prepare_command(session));
    TRY(roster_init(&wall.roster, session));
    struct error *error = denial ? NULL : open_sampler(&wall);
    if (error && !perf_is_denied(error))
        return error;
    if (!wall.watch.sampler)
        fall_back(&wall.watch, error ? error->message : denial);
    error_destroy(error);
    return record(&wall);
}

struct error *fallback_run(struct session *session, const char *reason)
{
    return run(session, reason);
}

static bool accepts(const struct capture_request *request)
{
    return request->mode == MODE_WALL &&
           (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES ||
            request->target == TARGET_CGROUP);
}

static struct error *run_wall(struct session *session)
{
    return run(session, NULL);
}

static const struct capture wall_capture = {"wall", accepts, run_wall};
REGISTRY_ADD(capture, wall_capture);
