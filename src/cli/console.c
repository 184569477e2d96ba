#include "cli/console.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/process/procfs.h"
#include "capture/signals.h"
#include <string.h>
#include <sys/ioctl.h>

#define FIRST_DRAW_DELAY (400 * NS_PER_MS) /* quick work shows no progress at all */
#define DRAW_INTERVAL (100 * NS_PER_MS)

static struct console *console_of(struct progress *progress)
{
    return (struct console *)progress;
}

void console_clear(struct progress *progress)
{
    struct console *console = console_of(progress);
    if (console->line_shown)
        fputs("\r\033[K", stderr);
    console->line_shown = false;
}

void console_stop_drawing(struct progress *progress)
{
    console_clear(progress);
    console_of(progress)->draws = false;
}

static bool is_in_foreground(void)
{
    pid_t supervisor = signals_supervisor();
    return supervisor ? procfs_is_in_foreground((uint32_t)supervisor)
                      : tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw(struct progress *progress, const char *activity, uint64_t done, uint64_t total)
{
    struct console *console = console_of(progress);
    if (!console->draws || clock_now() < console->next_draw)
        return;
    console->next_draw = clock_now() + DRAW_INTERVAL;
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

static void print_line(struct console *console, const char *prefix, const char *text)
{
    console_clear(&console->progress);
    AUTO(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%s: ", prefix);
    text_append_visible(&line, text);
    fprintf(stderr, "%s\n", buffer_string(&line));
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
        .next_draw = clock_now() + FIRST_DRAW_DELAY,
    };
}

void console_print_error(struct console *console, const struct error *error)
{
    print_line(console, console->program, error->message);
    if (error->remedy)
        print_line(console, "  hint", error->remedy);
}
