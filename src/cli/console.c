#include "cli/console.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/process/procfs.h"
#include "capture/signals.h"
#include <stdio_ext.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>

#define FIRST_DRAW_DELAY (400 * NS_PER_MS) /* quick work shows no progress at all */
#define DRAW_INTERVAL (100 * NS_PER_MS)
#define TICK_INTERVAL (300 * NS_PER_MS)

static struct console *console_of(struct progress *progress)
{
    return (struct console *)progress;
}

static void clear_line(struct console *console)
{
    if (console->line_shown)
        fputs("\r\033[K", stderr);
    console->line_shown = false;
}

void console_clear(struct progress *progress)
{
    struct console *console = console_of(progress);
    pthread_mutex_lock(&console->lock);
    clear_line(console);
    pthread_mutex_unlock(&console->lock);
}

void console_stop_drawing(struct progress *progress)
{
    console_stop_ticking(progress);
    console_clear(progress);
    console_of(progress)->draws = false;
}

static bool is_in_foreground(void)
{
    pid_t supervisor = signals_supervisor();
    return supervisor ? procfs_is_in_foreground((uint32_t)supervisor)
                      : tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw_line(struct console *console, const char *activity, uint64_t done, uint64_t total)
{
    if (!is_in_foreground())
        return; /* in the background, the line is somebody else's */
    AUTO(buffer_deinit) struct buffer line = {0};
    text_append_visible(&line, activity);
    if (total)
        buffer_printf(&line, ": %.0f%%", percent_of(done, total));
    struct winsize size = {0};
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    /* The cursor goes back to the start, so what the target prints overwrites the line. */
    fprintf(stderr, "\r%.*s\033[K\r", width - 1, buffer_string(&line));
    console->line_shown = true;
}

static void draw(struct progress *progress, const char *activity, uint64_t done, uint64_t total)
{
    struct console *console = console_of(progress);
    if (!console->draws || clock_now() < console->next_draw)
        return;
    pthread_mutex_lock(&console->lock);
    console->next_draw = clock_now() + DRAW_INTERVAL;
    draw_line(console, activity, done, total);
    pthread_mutex_unlock(&console->lock);
}

/* A stream has no buffer until it is first written. What goes into a pipe may reach the screen. */
static bool output_may_be_showing(void)
{
    bool has_begun = true; /* if it is being written just now */
    if (ftrylockfile(stdout) == 0) {
        has_begun = __fbufsize(stdout);
        funlockfile(stdout);
    }
    struct stat status;
    return has_begun && (fstat(STDOUT_FILENO, &status) || !S_ISREG(status.st_mode));
}

static void *tick(void *argument)
{
    struct console *console = argument;
    pthread_mutex_lock(&console->lock);
    while (console->ticks) {
        clock_t used = clock();
        uint64_t due = clock_now() + TICK_INTERVAL;
        pthread_cond_clockwait(&console->stop_ticking, &console->lock, CLOCK_MONOTONIC,
                               &(struct timespec){due / NS_PER_SECOND, due % NS_PER_SECOND});
        bool computes = clock() - used > CLOCKS_PER_SEC / 200;
        if (!console->ticks || !computes || clock_now() < console->next_draw + TICK_INTERVAL)
            continue;
        if (output_may_be_showing())
            break;
        AUTO_FREE char *text = string_format(
            "working: %.0f s", (double)(clock_now() - console->start) / NS_PER_SECOND);
        draw_line(console, text, 0, 0);
    }
    pthread_mutex_unlock(&console->lock);
    return NULL;
}

void console_start_ticking(struct progress *progress)
{
    struct console *console = console_of(progress);
    pthread_mutex_lock(&console->lock);
    if (console->draws && !console->ticks)
        console->ticks = pthread_create(&console->ticker, NULL, tick, console) == 0;
    pthread_mutex_unlock(&console->lock);
}

bool console_stop_ticking(struct progress *progress)
{
    struct console *console = console_of(progress);
    if (!console->ticks)
        return false;
    pthread_mutex_lock(&console->lock);
    console->ticks = false;
    pthread_cond_signal(&console->stop_ticking);
    pthread_mutex_unlock(&console->lock);
    pthread_join(console->ticker, NULL);
    return true;
}

static void print_line(struct console *console, const char *prefix, const char *text)
{
    AUTO(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%s: ", prefix);
    text_append_visible(&line, text);
    pthread_mutex_lock(&console->lock);
    clear_line(console);
    fprintf(stderr, "%s\n", buffer_string(&line));
    pthread_mutex_unlock(&console->lock);
}

static void notice(struct progress *progress, const char *text)
{
    print_line(console_of(progress), console_of(progress)->program, text);
}

void console_init(struct console *console, const char *program)
{
    const char *terminal = getenv("TERM");
    *console = (struct console){
        .progress = {.update = draw, .notice = notice, .end = console_stop_drawing},
        .program = program,
        .draws = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .start = clock_now(),
        .next_draw = clock_now() + FIRST_DRAW_DELAY,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stop_ticking = PTHREAD_COND_INITIALIZER,
    };
}

void console_print_error(struct console *console, const struct error *error)
{
    print_line(console, console->program, error->message);
    if (error->remedy)
        print_line(console, "  hint", error->remedy);
}
