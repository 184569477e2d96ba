#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/perf/event_name.h"
#include "capture/session.h"
#include "cli/capture_options.h"
#include "cli/supervisor.h"
#include "recording/naming/naming.h"
#include "view/tui/held_output.h"
#include "view/tui/top_screen.h"
#include <math.h>
#include <signal.h>
#include <termios.h>

/* The recording starts afresh when it holds this many stacks. */
enum {
    STACK_LIMIT = 500000,
    PRINTED_ROWS = 20
};

struct top {
    struct session_observer observer;
    struct progress progress; /* for the capture, whose notices must not write over the screen */
    struct progress *outside;
    struct top_screen screen;
    struct held_output held;
    bool full_screen;
    int device; /* the terminal, for the full screen */
    uint64_t interval, last_update;
    uint64_t earlier_lost, earlier_cut; /* from before the recording last started afresh */
};

static void ignore_progress(struct progress *progress, const char *activity, uint64_t done,
                            uint64_t total)
{
}

static void keep_notice(struct progress *progress, const char *text)
{
    struct top *top = (struct top *)((char *)progress - offsetof(struct top, progress));
    free(top->screen.notice);
    top->screen.notice = string_copy(text);
    if (!top->screen.terminal.device)
        progress_notice(top->outside, "%s", text);
}

static struct error *update(struct top *top, struct session *session)
{
    struct recording *recording = session->recording;
    uint64_t now = clock_now();
    naming_add_spans(recording, session->binaries, &top->progress);
    TRY(live_table_update(&top->screen.table, recording, now - top->last_update));
    top->last_update = now;
    top->screen.lost = top->earlier_lost + recording_counter(recording, COUNTER_LOST);
    top->screen.cut = top->earlier_cut + recording_totals_cut(&recording->totals);
    return NULL;
}

static struct error *begin(struct top *top, struct session *session)
{
    const struct recording *recording = session->recording;
    top->last_update = session->begin_time;
    top->screen.mode = recording->info.mode;
    top->screen.title = string_copy(recording_string(recording, recording->info.target));
    held_output_restore_descriptors(&top->held);
    if (top->full_screen) {
        TRY(terminal_open(&top->screen.terminal, top->device));
        top_screen_draw(&top->screen);
    }
    return NULL;
}

static struct error *tick(struct session_observer *observer, struct session *session)
{
    struct top *top = (struct top *)observer;
    struct top_screen *screen = &top->screen;
    if (!screen->title)
        TRY(begin(top, session));
    /* The first update comes early, so that there is soon something to see. */
    uint64_t wait = screen->table.updates || !top->full_screen ? top->interval : top->interval / 4;
    if (clock_now() - top->last_update >= wait) {
        TRY(update(top, session));
        if (session->recording->stacks.count > STACK_LIMIT) {
            top->earlier_lost = screen->lost;
            top->earlier_cut = screen->cut;
            tracker_restart(session->tracker, clock_now());
        }
        if (!top->full_screen) {
            top_screen_print(screen, stdout, PRINTED_ROWS);
            putchar('\n');
        } else if (!screen->paused) {
            top_screen_draw(screen);
        }
    }
    bool leaving = ferror(stdout);
    for (int key; top->full_screen && !leaving &&
                  (key = terminal_read_key(&screen->terminal, 0)) != KEY_NONE;) {
        leaving = !top_screen_key(screen, key);
        top_screen_draw(screen);
    }
    if (leaving)
        session_request_stop(session);
    return NULL;
}

/* Leaves a table of the whole run on the ordinary screen. */
static struct error *finished(struct session_observer *observer, struct session *session)
{
    struct top *top = (struct top *)observer;
    terminal_close(&top->screen.terminal);
    top->full_screen = false;
    if (!top->screen.title)
        TRY(begin(top, session));
    TRY(update(top, session));
    bool carries_on = session->command.released && !launch_poll(&session->command);
    if (!carries_on)
        held_output_deinit(&top->held);
    top->screen.since_start = true;
    top_screen_print(&top->screen, stdout, PRINTED_ROWS);
    if (carries_on)
        progress_notice(top->outside, "waiting for the command to end; Ctrl-C interrupts it");
    held_output_release(&top->held);
    return NULL;
}

/* A target that footfall only attaches to must outlive it. With a command, the screen stays in the
 * job, so that Ctrl-Z suspends both. */
static struct error *stand_apart(const struct top *top)
{
    signal(SIGTSTP, SIG_IGN); /* the screen would be drawn over the shell's */
    if (top->full_screen)
        tcdrain(top->device); /* which holds a job in the background until it is brought back */
    return supervisor_start();
}

static struct error *run(struct invocation *invocation)
{
    AUTO(capture_request_deinit) struct capture_request request = {0};
    TRY(capture_request_parse(invocation, &request));
    AUTO(perf_event_names_deinit) string_vector events = {0};
    TRY(perf_event_names_split(&request.events, &events));
    if (events.count > 1)
        return error_remedy(error_usage("top shows one event"), "`record` takes several");
    double interval = option_decimal(invocation, "interval", 1);
    if (interval < 0.05 || interval > 3600)
        return error_usage("--interval must be from 0.05 to 3600 seconds");
    struct top top = {
        .observer = {tick, finished},
        .progress = {ignore_progress, keep_notice},
        .outside = invocation->progress,
        .full_screen = isatty(STDOUT_FILENO),
        .interval = (uint64_t)llround(interval * NS_PER_SECOND),
    };
    AUTO_CLOSE int device = -1;
    if (top.full_screen)
        TRY(terminal_find_device(&device));
    top.device = device;
    if (!request.command)
        TRY(stand_apart(&top));
    if (top.full_screen && request.command)
        TRY(held_output_init(&top.held));
    AUTO(session_deinit)
    struct session session = {
        .request = &request, .progress = &top.progress, .observer = &top.observer};
    struct error *error = session_run(&session);
    top_screen_deinit(&top.screen);
    held_output_deinit(&top.held);
    invocation->exit_code = launch_exit_code(&session.command);
    return error;
}

static const struct option_spec top_options[] = {
    {"interval", 0, OPTION_DECIMAL, "SECONDS", "Time between updates. Default 1."},
    {0},
};

static const struct command top_command = {
    .name = "top",
    .section = SECTION_RECORD,
    .summary = "Show the hottest functions, live",
    .usage = "[MODE] [OPTION...] TARGET",
    .description =
        "Samples a target as `record` does, writes no file, and shows the last five updates. "
        "Press ? for the keys. Without a terminal it prints a table at each update.\n\n"
        "A command's own output appears when the screen is left, and it gets no keyboard input.",
    .groups = {{"Mode", mode_options},
               {"Target", target_options},
               {"Sampling", sampling_options},
               {"Display", top_options}},
    .examples = {{"footfall top -p 1234", "Where a running process spends CPU time."},
                 {"footfall top --wall -p 1234", "The same with the time that it waits."},
                 {"footfall top -- make -j4", "A command and its children."}},
    .takes_command = true,
    .failure_exit_code = 125,
    .run = run,
};

REGISTRY_ADD(command, top_command);
