#include "view/latency_notes.h"

#include "analysis/function_names.h"
#include "base/memory.h"
#include "base/text.h"
#include <inttypes.h>

enum {
    PATH_END_SHOWN = 2 /* functions at each end of a long path */
};

char *latency_notes_summary(const struct function_latency *function)
{
    size_t count = function->calls.count;
    if (!count)
        return string_copy("no call ended");
    return string_format("%s call%s in %s: median %s, p90 %s, p99 %s, max %s",
                         text_count(count).text, text_plural(count),
                         text_duration(function->total).text,
                         text_duration(latency_quantile(function, 500)).text,
                         text_duration(latency_quantile(function, 900)).text,
                         text_duration(latency_quantile(function, 990)).text,
                         text_duration(latency_quantile(function, 1000)).text);
}

char *latency_notes_exceptions(const struct function_latency *function)
{
    struct buffer text = {0};
    if (function->unwound)
        buffer_printf(&text, "%s of them ended by an exception or longjmp. ",
                      text_count(function->unwound).text);
    if (function->unfinished.count)
        buffer_printf(&text, "%s more had not returned when the trace ended. ",
                      text_count(function->unfinished.count).text);
    if (function->inlined)
        buffer_printf(&text, "About %s more ran inlined and could not be timed. ",
                      text_count(function->inlined).text);
    text.size -= text.size != 0;
    return buffer_take_string(&text);
}

static struct number_text round_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct number_text text;
    size_t unit = 0;
    for (; ns >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        ns /= 1000;
    snprintf(text.text, sizeof(text.text), "%" PRIu64 " %s", ns, units[unit]);
    return text;
}

char *latency_notes_bar(const struct latency_bar *bar)
{
    return string_format("%6s to %6s", round_duration(bar->from).text,
                         round_duration(bar->to).text);
}

char *latency_notes_comparison(const struct explanation *explanation)
{
    if (!explanation->slow_count)
        return string_copy("No call is slower than the others, so there is nothing to compare.");
    struct buffer text = {0};
    if (explanation->slow_count == 1)
        buffer_printf(&text, "The slowest call took %s",
                      text_duration(explanation->threshold).text);
    else
        buffer_printf(&text, "The %s slowest calls took %s on average",
                      text_count(explanation->slow_count).text,
                      text_duration((uint64_t)explanation->slow_ns).text);
    buffer_printf(&text, ", and a typical one %s. The difference, for one call:",
                  text_duration((uint64_t)explanation->typical_ns).text);
    return buffer_take_string(&text);
}

static void append_mean(struct buffer *text, double mean)
{
    if (mean >= 100)
        buffer_append_string(text, text_count((uint64_t)(mean + 0.5)).text);
    else
        buffer_printf(text, mean < 1 ? "%.1g" : mean < 10 ? "%.2g" : "%.0f", mean);
}

static void append_path(struct buffer *text, struct recording *recording, const u32_vector *path)
{
    for (size_t i = 0; i < path->count; i++) {
        buffer_append_string(text, i ? " > " : " in ");
        if (i == PATH_END_SHOWN && path->count > 2 * (size_t)PATH_END_SHOWN + 1) {
            buffer_append_string(text, "... > ");
            i = path->count - PATH_END_SHOWN;
        }
        text_append_visible(text, function_label(recording, path->items[i]));
    }
}

char *latency_notes_cause(struct recording *recording, const struct latency_cause *cause)
{
    struct buffer text = {0};
    text_append_visible(&text,
                        cause->function ? function_label(recording, cause->function) : cause->name);
    if (cause->kind == CAUSE_OFF_CPU)
        buffer_append_string(&text, ": preempted, or waiting for memory");
    if (cause->kind == CAUSE_SYSTEM_CALL)
        buffer_append_string(&text, " system call");
    append_path(&text, recording, &cause->path);
    if (cause->slow_calls > 0) {
        buffer_append_string(&text, "; calls: ");
        append_mean(&text, cause->slow_calls);
        buffer_append_string(&text, ", typically ");
        append_mean(&text, cause->typical_calls);
    }
    if (cause->busiest) {
        buffer_append_string(&text, "; most in ");
        text_append_visible(&text, function_label(recording, cause->busiest));
    }
    return buffer_take_string(&text);
}
