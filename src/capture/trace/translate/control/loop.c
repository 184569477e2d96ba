#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/procfs.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <sched.h>
#include <x86intrin.h>

#define TICK_INTERVAL (50 * NS_PER_MS)
#define COLLECT_INTERVAL (400 * NS_PER_MS)
/* Requests come in bursts, and waking a CPU that has gone idle takes about this long. */
#define SPIN_TIME (100 * NS_PER_US)
/* How long a thread in an uninterruptible sleep holds up the end. */
#define LEAVING_PATIENCE (20 * NS_PER_SECOND)

enum {
    DEFAULT_CACHE_SIZE = 128 << 20,
    SMALLEST_CACHE_SIZE = 32 << 10,
    LARGEST_CACHE_SIZE = 1 << 30,
    DEFAULT_LOG_SIZE = 1 << 20,
    SMALLEST_LOG_SIZE = 16,
    LARGEST_LOG_SIZE = 16 << 20,
    STOPS_AT_ONCE = 16,
    POLLS_AT_ONCE = 64,
};

struct loop {
    struct translator *translator;
    uint32_t child_events;
    bool more_stops;
    uint64_t next_tick, next_collection, last_busy;
};

static size_t size_from_environment(const char *name, size_t usual, size_t least, size_t most)
{
    const char *text = getenv(name);
    size_t size = text ? strtoull(text, NULL, 10) : 0;
    return size ? MAX(least, MIN(size, most)) : usual;
}

struct error *translator_begin(struct translator *translator)
{
    struct trace_sink_options options;
    TRY(trace_session_begin(&translator->trace, "translate", &options));
    options.stack_pointers = translator_logs_stack_pointers(translator);
    options.tsc_times = true;
    translator->sink = trace_sink_create(translator->session->recording, &options);
    translator->describer.sink = translator->sink;
    return NULL;
}

void translator_leave(struct translator *translator, struct error *error)
{
    translator->error = error_first(translator->error, error);
    if (translator->leaving)
        return;
    translator->leaving = true;
    translator->leaving_since = clock_now();
    map_for_each(entry, &translator->guests)
        tracee_interrupt((uint32_t)entry->key);
}

static bool has_rung(const struct space *space)
{
    return space->control &&
           __atomic_load_n(&space->control->bell, __ATOMIC_RELAXED) != space->heard;
}

static bool serve_spaces(struct translator *translator)
{
    bool busy = false;
    size_t kept = 0;
    for (size_t i = 0; i < translator->spaces.count; i++) {
        struct space *space = translator->spaces.items[i];
        if (has_rung(space)) {
            busy |= space_serve(space);
        }
        if (space->emptying && !space->leaving && !translator->leaving)
            space_try_emptying(space);
    }
    vector_for_each(space, &translator->spaces)
        if ((*space)->guests.count)
            translator->spaces.items[kept++] = *space;
        else
            space_destroy(*space);
    translator->spaces.count = kept;
    return busy;
}

static bool serve_stops(struct loop *loop)
{
    uint32_t events = waiting_child_events();
    if (events == loop->child_events && !loop->more_stops)
        return false;
    loop->child_events = events;
    loop->more_stops = false;
    for (int count = 0, wait_status = 0; count < STOPS_AT_ONCE; count++) {
        uint32_t tid = waiting_next(&wait_status);
        if (!tid)
            return true;
        translator_handle_stop(loop->translator, tid, wait_status);
    }
    return loop->more_stops = true;
}

static void collect(struct translator *translator)
{
    const struct capture_request *request = translator->session->request;
    map_for_each(entry, &translator->guests) {
        struct guest *guest = entry->pointer;
        if (guest->mode != GUEST_IN_CACHE)
            continue;
        log_collect(guest);
        /* One thread can rename another through /proc. */
        if (request->threads || request->exclude_threads)
            guest_refresh_name(guest);
        if (guest->log.recorded != guest_should_be_recorded(guest))
            tracee_interrupt(guest->tid);
    }
}

/* A parent that is killed as it clones never reports its child. */
static void release_unclaimed(struct translator *translator)
{
    map_for_each(entry, &translator->unclaimed)
        tracee_detach((uint32_t)entry->key, 0);
    map_clear(&translator->unclaimed);
}

static void tick(struct loop *loop, uint64_t now)
{
    struct translator *translator = loop->translator;
    loop->next_tick = now + TICK_INTERVAL;
    waiting_reconsider(&translator->waiting);
    map_for_each(entry, &translator->guests)
        if (((const struct guest *)entry->pointer)->errand) /* it may have been put off */
            tracee_interrupt((uint32_t)entry->key);
    if (translator->leaving)
        return;
    if (now >= loop->next_collection) {
        loop->next_collection = now + COLLECT_INTERVAL;
        collect(translator);
    }
    if (!translator->sink)
        return;
    struct error *error = trace_sink_tick(translator->sink);
    if (!error)
        error = session_tick(translator->session);
    if (error)
        translator_leave(translator, error);
}

static void sleep_until(struct loop *loop, uint64_t now, uint64_t end)
{
    AUTO(vector_deinit) VECTOR(struct bell) bells = {0};
    vector_for_each(space, &loop->translator->spaces) {
        if ((*space)->control)
            vector_push(&bells, (struct bell){(*space)->control, (*space)->heard});
        /* A thread that goes into the kernel leaves the cache without a word. */
        if ((*space)->emptying)
            end = MIN(end, now + SPIN_TIME);
    }
    if (now < end)
        waiting_sleep(loop->child_events, bells.items, bells.count, end - now);
}

static bool has_news(const struct loop *loop)
{
    vector_for_each(space, &loop->translator->spaces)
        if (has_rung(*space))
            return true;
    return waiting_child_events() != loop->child_events;
}

static void idle(struct loop *loop, uint64_t now)
{
    const struct translator *translator = loop->translator;
    if (!translator->waiting.spinning || now - loop->last_busy > SPIN_TIME) {
        sleep_until(loop, now, MIN(loop->next_tick, translator->next_deadline));
        return;
    }
    for (int polls = 0; polls < POLLS_AT_ONCE && !has_news(loop); polls++)
        _mm_pause();
}

static void run_loop(struct translator *translator)
{
    struct session *session = translator->session;
    struct loop loop = {.translator = translator, .more_stops = true};
    while (translator->guests.count) {
        bool busy = serve_spaces(translator);
        busy |= serve_stops(&loop);
        uint64_t now = clock_now();
        if ((session->begun || session->request->target != TARGET_COMMAND) &&
            (session->command.ended || session_should_stop(session)))
            translator_leave(translator, NULL);
        if (session->begun && !translator->leaving)
            launch_release(&session->command);
        if (now >= translator->next_deadline)
            restart_check_deadlines(translator, now);
        if (now >= loop.next_tick)
            tick(&loop, now);
        if (translator->leaving && now > translator->leaving_since + LEAVING_PATIENCE)
            break;
        if (busy)
            loop.last_busy = now;
        else
            idle(&loop, now);
    }
}

/* They go native by themselves, once they find their address space disowned. */
static void forsake_stragglers(struct translator *translator)
{
    vector_for_each(space, &translator->spaces) {
        while ((*space)->guests.count) {
            struct guest *guest = *vector_last(&(*space)->guests);
            if (!tracee_detach(guest->tid, 0))
                recording_add_note(
                    translator->session->recording,
                    "process %u would not stop, so it keeps some of footfall's memory", guest->pid);
            guest_destroy(guest);
        }
        space_destroy(*space);
    }
    release_unclaimed(translator);
}

static struct error *take_hold(struct translator *translator)
{
    const struct capture_request *request = translator->session->request;
    if (request->target == TARGET_COMMAND)
        return translator_launch(translator);
    vector_for_each(pid, &request->pids)
        TRY(translator_attach(translator, *pid));
    return NULL;
}

struct error *translator_run(struct session *session)
{
    TRY(session_prepare_command(session));
    procfs_raise_descriptor_limit();
    AUTO_FREE struct translator *translator = MEMORY_NEW(struct translator);
    translator->session = session;
    translator->cache_size = size_from_environment("FOOTFALL_CACHE_BYTES", DEFAULT_CACHE_SIZE,
                                                   SMALLEST_CACHE_SIZE, LARGEST_CACHE_SIZE);
    translator->log_size = size_from_environment("FOOTFALL_LOG_BYTES", DEFAULT_LOG_SIZE,
                                                 SMALLEST_LOG_SIZE, LARGEST_LOG_SIZE);
    translator->describer.recording = session->recording;
    translator->next_deadline = UINT64_MAX;
    translator->first_time = clock_now();
    translator->first_ticks = __rdtsc();
    trace_session_init(&translator->trace, session);
    waiting_init(&translator->waiting);

    struct error *error = take_hold(translator);
    if (error)
        translator_leave(translator, error);
    run_loop(translator);
    forsake_stragglers(translator);

    waiting_deinit(&translator->waiting);
    error = translator->error;
    if (translator->sink) {
        error = error_first(error, trace_sink_finish(translator->sink));
        error = error_first(error, trace_session_check_bounds(&translator->trace));
        trace_sink_destroy(translator->sink);
    }
    trace_session_deinit(&translator->trace);
    describer_deinit(&translator->describer);
    placements_deinit(&translator->placements);
    map_for_each(entry, &translator->histories)
        program_history_destroy(entry->pointer);
    map_deinit(&translator->histories);
    map_deinit(&translator->guests);
    map_deinit(&translator->unclaimed);
    vector_deinit(&translator->spaces);
    return error;
}
