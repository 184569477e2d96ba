#include "cli/viewing.h"

#include "analysis/caveats.h"
#include "analysis/latency/timed_calls.h"
#include "analysis/library_code.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/pager.h"
#include "formats/open.h"
#include <errno.h>
#include <string.h>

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
    if (first != last && !invocation->command->shows_events)
        progress_notice(invocation->progress, "showing %s; --event picks among %s",
                        recording_string(recording, recording->events.items[first].name), names);
    return NULL;
}

static struct error *choose_call(const struct invocation *invocation, struct opened_subject *opened)
{
    bool is_whole;
    TRY(timed_calls_select_number(opened->subject.recording, option_number(invocation, "call", 0),
                                  &opened->call, &is_whole));
    opened->filter.calls = &opened->call;
    if (!is_whole)
        progress_notice(invocation->progress, "--last has dropped the start of this call's path");
    return NULL;
}

struct error *viewing_open(struct invocation *invocation, char *const *paths, size_t count,
                           struct opened_subject *opened)
{
    static char *const default_paths[] = {DEFAULT_RECORDING};
    if (invocation->command->section == SECTION_VIEW)
        console_start_ticking(invocation->progress);
    TRY(view_options_parse_filter(invocation, &opened->filter));
    TRY(view_options_parse_sources(invocation, &opened->sources));
    struct binaries_options *options = &opened->binaries_options;
    option_all(invocation, "symbols", &options->symbol_directories);
    option_all(invocation, "image", &options->images);
    options->progress = invocation->progress;
    options->symbols_only = opened->functions_only && opened->filter.no_inline;
    struct subject *subject = &opened->subject;
    *subject = (struct subject){.name = count ? formats_name_of(paths[0]) : DEFAULT_RECORDING,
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
    if (option_given(invocation, "call"))
        TRY(choose_call(invocation, opened));
    subject->recording->shown_event = opened->filter.event;
    subject->recording->full_names = option_given(invocation, "full-names");
    if (option_given(invocation, "native"))
        vector_for_each(sample, &subject->recording->samples)
            sample->stack = sample->native_stack ? sample->native_stack : sample->stack;
    if (option_given(invocation, "fold-std"))
        recording_fold_standard(subject->recording);
    /* A comparison goes by weight anyway, and needs the counts to tell what is noise. */
    if (invocation->command->shows_weights || option_given(invocation, "baseline"))
        return NULL;
    if (option_given(invocation, "weights"))
        recording_count_weights(subject->recording);
    else if (!opened->shows_weights && !(subject->recording->info.flags & RECORDING_IMPORTED))
        recording_weigh_bursts(subject->recording);
    return NULL;
}

void viewing_close(struct opened_subject *opened)
{
    recording_destroy(opened->subject.recording);
    if (opened->subject.binaries)
        binaries_destroy(opened->subject.binaries);
    filter_deinit(&opened->filter);
    call_selection_deinit(&opened->call);
    vector_deinit(&opened->sources.include);
    vector_deinit(&opened->sources.exclude);
    vector_deinit(&opened->sources.maps);
    vector_deinit(&opened->sources.folders);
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
    bool was_ticking = console_stop_ticking(invocation->progress);
    console_clear(invocation->progress);
    pager_start();
    if (was_ticking)
        console_start_ticking(invocation->progress);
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
