#include "cli/view_options.h"

#include "cli/options.h"
#include <string.h>

const struct option_spec filter_options[] = {
    {"threads", 0, OPTION_TEXT, "LIST", "Only threads whose names contain one of these."},
    {"exclude-threads", 0, OPTION_TEXT, "LIST", "Not these threads. Exclusion wins."},
    {"pid", 0, OPTION_TEXT, "PID[,PID...]", "Only these processes."},
    {"time", 0, OPTION_TEXT, "FROM-TO", "Only these seconds; either end may be left out."},
    {"call", 0, OPTION_NUMBER, "N", "Only the call that `latency` gives this number.",
     .minimum = 1},
    {"state", 0, OPTION_CHOICE, "running|runnable|blocked", "Only samples in this state."},
    {"event", 0, OPTION_TEXT, "NAME", "Which event to show, where there are several."},
    {"weights", 0, OPTION_FLAG, NULL, "Count each sample by its period, as perf report does."},
    {"focus", 0, OPTION_TEXT, "REGEX", "Only samples that have such a frame."},
    {"ignore", 0, OPTION_TEXT, "REGEX", "Not samples that have such a frame."},
    {"no-inline", 0, OPTION_FLAG, NULL, "Count inlined code under the function that holds it."},
    {"fold-std", 0, OPTION_FLAG, NULL, "Count inlined standard-library code under its caller."},
    {"native", 0, OPTION_FLAG, NULL,
     "Show an interpreter's own C frames, not the interpreted ones."},
    {"full-names", 0, OPTION_FLAG, NULL, "Do not shorten templates, parameters and paths."},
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

struct error *view_options_parse_filter(const struct invocation *invocation, struct filter *filter)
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

struct error *view_options_parse_sources(const struct invocation *invocation,
                                         struct source_options *sources)
{
    option_all(invocation, "include", &sources->include);
    option_all(invocation, "exclude", &sources->exclude);
    option_all(invocation, "source-map", &sources->maps);
    option_all(invocation, "sources", &sources->folders);
    vector_for_each(map, &sources->maps)
        if (!strchr(*map, '='))
            return error_usage("--source-map takes OLD=NEW, not '%s'", *map);
    return NULL;
}
