#include "cli/viewing.h"

#include "analysis/caveats.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/options.h"
#include "cli/pager.h"
#include "formats/open.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

const struct option_spec filter_options[] = {
    {"threads", 0, OPTION_TEXT, "LIST", "Only threads whose names contain one of these."},
    {"exclude-threads", 0, OPTION_TEXT, "LIST", "Not these threads. Exclusion wins."},
    {"pid", 0, OPTION_TEXT, "PID[,PID...]", "Only these processes."},
    {"time", 0, OPTION_TEXT, "FROM-TO", "Only these seconds; either end may be left out."},
    {"state", 0, OPTION_CHOICE, "running|runnable|blocked", "Only samples in this state."},
    {"event", 0, OPTION_TEXT, "NAME", "Which event to show, where there are several."},
    {"weights", 0, OPTION_FLAG, NULL, "Count each sample by its period, as perf report does."},
    {"focus", 0, OPTION_TEXT, "REGEX", "Only samples that have such a frame."},
    {"ignore", 0, OPTION_TEXT, "REGEX", "Not samples that have such a frame."},
    {"no-inline", 0, OPTION_FLAG, NULL, "Count inlined code under the function that holds it."},
    {"symbols", 0, OPTION_PATH, "DIR", "Look here too for binaries and debug files."},
    {"image", 0, OPTION_PATH, "ELF[@ADDRESS]", "Take names and code from this image."},
    {0},
};

const struct option_spec source_options[] = {
    {"include", 0, OPTION_TEXT, "GLOB", "Only source files that match."},
    {"exclude", 0, OPTION_TEXT, "GLOB", "Not source files that match."},
    {"source-map", 0, OPTION_TEXT, "OLD=NEW", "Sources that were under OLD are now under NEW."},
    {0},
};

static struct error *parse_time(const char *text, struct filter *filter)
{
    const char *dash = strchr(text, '-');
    char *from_end = (char *)text;
    char *to_end = NULL;
    double from = dash == text ? 0 : strtod(text, &from_end);
    double to = dash && dash[1] ? strtod(dash + 1, &to_end) : (double)INT64_MAX;
    if (!dash || from_end != dash || (to_end && *to_end) || !(from >= 0 && from < to))
        return error_usage("--time takes seconds such as 1.5-3, 2- or -4, not '%s'", text);
    filter->has_time = true;
    filter->from = options_nanoseconds(from);
    filter->to = options_nanoseconds(to);
    return NULL;
}

static struct error *parse_filter(const struct invocation *invocation, struct filter *filter)
{
    filter->threads = option_text(invocation, "threads", NULL);
    filter->exclude_threads = option_text(invocation, "exclude-threads", NULL);
    filter->no_inline = option_given(invocation, "no-inline");
    AUTO(vector_deinit) string_vector pids = {0};
    vector_for_each(given, &invocation->given) {
        if (strcmp(given->spec->name, "state") == 0)
            filter->states |= (uint8_t)(1U << given->number);
        if (strcmp(given->spec->name, "pid") == 0 && given->text)
            vector_push(&pids, given->text);
    }
    TRY(options_parse_pids("--pid", &pids, &filter->pids));
    if (option_given(invocation, "time"))
        TRY(parse_time(option_text(invocation, "time", ""), filter));
    if (option_given(invocation, "focus"))
        TRY(filter_compile(option_text(invocation, "focus", ""), &filter->focus));
    if (option_given(invocation, "ignore"))
        TRY(filter_compile(option_text(invocation, "ignore", ""), &filter->ignore));
    return NULL;
}

static struct error *parse_sources(const struct invocation *invocation,
                                   struct source_options *sources)
{
    option_all(invocation, "include", &sources->include);
    option_all(invocation, "exclude", &sources->exclude);
    option_all(invocation, "source-map", &sources->maps);
    vector_for_each(map, &sources->maps)
        if (!strchr(*map, '='))
            return error_usage("--source-map takes OLD=NEW, not '%s'", *map);
    return NULL;
}

static char *list_events(const struct recording *recording)
{
    struct buffer names = {0};
    vector_for_each(event, &recording->events)
        buffer_printf(&names, "%s%s", names.size ? ", " : "",
                      recording_string(recording, event->name));
    return buffer_take_string(&names);
}

/* "cycles" also finds "cycles:u", if no event has exactly that name. */
static struct error *find_event(const struct recording *recording, const char *wanted,
                                uint16_t *found)
{
    for (int exact = 1; exact >= 0; exact--) {
        for (size_t i = 0; i < recording->events.count; i++) {
            const char *name = recording_string(recording, recording->events.items[i].name);
            if (text_starts_with(name, wanted) && name[strlen(wanted)] == (exact ? '\0' : ':')) {
                *found = (uint16_t)i;
                return NULL;
            }
        }
    }
    AUTO_FREE char *names = list_events(recording);
    return error_remedy(error_create("the recording has no event '%s'", wanted), "it has: %s",
                        *names ? names : "none");
}

/* Without --event, the first that has samples. */
static struct error *choose_event(struct invocation *invocation, struct opened_subject *opened)
{
    const struct recording *recording = opened->subject.recording;
    if (option_given(invocation, "event"))
        return find_event(recording, option_text(invocation, "event", ""), &opened->filter.event);
    if (recording->events.count < 2 || !recording->samples.count)
        return NULL;
    uint16_t first = UINT16_MAX;
    uint16_t last = 0;
    vector_for_each(sample, &recording->samples) {
        first = MIN(first, sample->event);
        last = MAX(last, sample->event);
    }
    opened->filter.event = first;
    AUTO_FREE char *names = list_events(recording);
    if (first != last && strcmp(invocation->command->name, "info") != 0)
        progress_notice(invocation->progress, "showing %s; --event picks among %s",
                        recording_string(recording, recording->events.items[first].name), names);
    return NULL;
}

static struct error *check_not_input(const struct stat *output, const char *path)
{
    struct stat input;
    if (!path || stat(path, &input) < 0 || input.st_dev != output->st_dev ||
        input.st_ino != output->st_ino)
        return NULL;
    return error_remedy(error_usage("the output would replace %s, which it is made from", path),
                        "give -o another name");
}

struct error *viewing_check_output(const struct invocation *invocation, const char *path)
{
    struct stat output;
    if (!path || stat(path, &output) < 0 || !S_ISREG(output.st_mode))
        return NULL;
    for (size_t i = 0; i < invocation->operand_count; i++)
        TRY(check_not_input(&output, invocation->operands[i]));
    TRY(check_not_input(&output, invocation->operand_count ? NULL : DEFAULT_RECORDING));
    return check_not_input(&output, option_text(invocation, "baseline", NULL));
}

struct error *viewing_open(struct invocation *invocation, char *const *paths, size_t count,
                           struct opened_subject *opened)
{
    static char *const default_paths[] = {DEFAULT_RECORDING};
    TRY(parse_filter(invocation, &opened->filter));
    TRY(parse_sources(invocation, &opened->sources));
    struct binaries_options *options = &opened->binaries_options;
    option_all(invocation, "symbols", &options->symbol_directories);
    option_all(invocation, "image", &options->images);
    options->progress = invocation->progress;
    options->symbols_only = opened->functions_only && opened->filter.no_inline;
    struct subject *subject = &opened->subject;
    *subject = (struct subject){.name = count ? paths[0] : DEFAULT_RECORDING,
                                .filter = &opened->filter,
                                .binaries = binaries_create(options),
                                .sources = &opened->sources,
                                .progress = invocation->progress};
    TRY(binaries_check_options(subject->binaries));
    struct open_options open_options = {.images = &options->images,
                                        .binaries = subject->binaries,
                                        .progress = invocation->progress,
                                        .name_again = options->symbol_directories.count ||
                                                      options->images.count};
    struct error *error = formats_open_merged(count ? paths : default_paths, MAX(count, 1),
                                              &open_options, &subject->recording);
    if (error && !count && error->number == ENOENT)
        return error_remedy(error, "record first, as in: footfall record -- COMMAND");
    TRY(error);
    if (opened->filter.has_time && (subject->recording->info.flags & RECORDING_NO_TIMES))
        return error_create("--time cannot be used: %s holds no times", subject->name);
    TRY(choose_event(invocation, opened));
    subject->recording->shown_event = opened->filter.event;
    /* A comparison goes by weight anyway, and needs the counts to tell what is noise. */
    bool compares =
        strcmp(invocation->command->name, "diff") == 0 || option_given(invocation, "baseline");
    if (option_given(invocation, "weights") && !compares)
        recording_count_weights(subject->recording);
    return NULL;
}

void viewing_close(struct opened_subject *opened)
{
    recording_destroy(opened->subject.recording);
    if (opened->subject.binaries)
        binaries_destroy(opened->subject.binaries);
    filter_deinit(&opened->filter);
    vector_deinit(&opened->sources.include);
    vector_deinit(&opened->sources.exclude);
    vector_deinit(&opened->sources.maps);
    vector_deinit(&opened->binaries_options.symbol_directories);
    vector_deinit(&opened->binaries_options.images);
    *opened = (struct opened_subject){0};
}

static void tell_caveats(const struct subject *subject, bool with_name)
{
    AUTO(caveats_deinit) caveat_vector caveats = {0};
    caveats_collect(subject->recording, &caveats);
    caveats_shorten(&caveats);
    vector_for_each(caveat, &caveats)
        progress_notice(subject->progress, "%s%s%s", with_name ? subject->name : "",
                        with_name ? ": " : "", *caveat);
}

void viewing_tell_caveats(const struct subject *subject)
{
    tell_caveats(subject, false);
}

struct error *viewing_open_each(struct invocation *invocation, struct opened_subjects *opened)
{
    opened->count = MAX(invocation->operand_count, 1);
    opened->opened = memory_allocate(opened->count, sizeof(*opened->opened));
    opened->subjects = memory_allocate(opened->count, sizeof(*opened->subjects));
    for (size_t i = 0; i < opened->count; i++) {
        TRY(viewing_open(invocation, invocation->operands + i, MIN(invocation->operand_count, 1),
                         &opened->opened[i]));
        opened->subjects[i] = &opened->opened[i].subject;
        tell_caveats(opened->subjects[i], opened->count > 1);
    }
    return NULL;
}

void viewing_close_each(struct opened_subjects *opened)
{
    for (size_t i = 0; i < opened->count; i++)
        viewing_close(&opened->opened[i]);
    free(opened->opened);
    free(opened->subjects);
}

void viewing_begin_output(struct invocation *invocation, struct output *output)
{
    *output = (struct output){.file = stdout,
                              .colour = output_wants_colour(STDOUT_FILENO),
                              .json = option_given(invocation, "json"),
                              .progress = isatty(STDOUT_FILENO) ? invocation->progress : NULL};
    console_clear(invocation->progress);
    pager_start();
}

struct error *viewing_end_output(struct output *output)
{
    if (fflush(output->file) != 0 || ferror(output->file))
        return error_errno(errno, "cannot write standard output");
    return NULL;
}

struct error *viewing_run(struct invocation *invocation, view_function *view)
{
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(viewing_open(invocation, invocation->operands, invocation->operand_count, &opened));
    if (!invocation->command->shows_caveats)
        viewing_tell_caveats(&opened.subject);
    struct output output;
    viewing_begin_output(invocation, &output);
    TRY(view(invocation, &opened.subject, &output));
    return viewing_end_output(&output);
}
