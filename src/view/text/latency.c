#include "view/text/latency.h"

#include "analysis/function_names.h"
#include "analysis/latency/call_values.h"
#include "base/text.h"
#include "view/latency_notes.h"
#include "view/text/heading.h"
#include <inttypes.h>

enum {
    BAR_WIDTH = 40
};

static void print_title(const struct output *output, const char *title)
{
    fprintf(output->file, "\n%s%s%s\n", output_style(output, STYLE_HEADING), title,
            output_style(output, STYLE_PLAIN));
}

static void print_histogram(const struct output *output, const struct function_latency *function)
{
    size_t most = 0;
    vector_for_each(bar, &function->histogram)
        most = MAX(most, bar->count);
    if (most)
        print_title(output, "        Duration        Calls");
    vector_for_each(bar, &function->histogram) {
        AUTO_FREE char *range = latency_notes_bar(bar);
        fprintf(output->file, "%s %12s%s", range, text_count(bar->count).text,
                bar->count ? "  " : "");
        for (size_t i = 0; i * most < bar->count * BAR_WIDTH; i++)
            putc('#', output->file);
        putc('\n', output->file);
    }
}

static void print_call(const struct output *output, const struct subject *subject,
                       const struct latency *latency, const struct timed_call *call)
{
    const struct recording *recording = subject->recording;
    struct call_facts facts = timed_call_facts(call);
    AUTO_FREE char *values = call_values_describe(recording, call);
    fprintf(output->file, "%9" PRIu64 " %9s %13s %12s %8" PRIu32 "  %s\n",
            timed_call_number(&latency->calls, call), text_duration(call->duration).text,
            text_count(facts.instructions).text,
            facts.in_system_calls ? text_duration(facts.in_system_calls).text : "-",
            recording->threads.items[call->thread].tid, values);
}

static void print_explanation(const struct output *output, struct recording *recording,
                              const struct explanation *explanation, struct latency_options options)
{
    AUTO_FREE char *comparison = latency_notes_comparison(explanation);
    fprintf(output->file, "\n%s\n", comparison);
    if (explanation->causes.count)
        print_title(output, "    Share      Time  Instructions  Cause");
    for (size_t i = 0; i < latency_shown(options, explanation->causes.count); i++) {
        const struct latency_cause *cause = &explanation->causes.items[i];
        AUTO_FREE char *text = latency_notes_cause(recording, cause);
        double percent =
            MIN(100, 100 * cause->extra_ns / (explanation->slow_ns - explanation->typical_ns));
        uint64_t instructions = (uint64_t)(cause->extra_instructions + 0.5);
        fprintf(output->file, "%s%9s%s %9s %13s  %s\n",
                output_style(output, style_of_percent(percent)), text_percent(percent, 1).text,
                output_style(output, STYLE_PLAIN), text_duration((uint64_t)cause->extra_ns).text,
                cause->function ? text_count(instructions).text : "-", text);
    }
}

static struct error *print_function(const struct output *output, const struct subject *subject,
                                    const struct latency *latency,
                                    const struct function_latency *function,
                                    struct latency_options options)
{
    AUTO(explanation_deinit) struct explanation explanation = {0};
    if (options.explain)
        TRY(explanation_compute(subject, function, &explanation));
    output_begin(output);
    AUTO_FREE char *summary = latency_notes_summary(function);
    AUTO_FREE char *exceptions = latency_notes_exceptions(function);
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_visible(output->file, function_label(subject->recording, function->function));
    fprintf(output->file, "%s: %s\n%s%s", output_style(output, STYLE_PLAIN), summary, exceptions,
            *exceptions ? "\n" : "");
    print_histogram(output, function);
    print_title(output,
                "     Call  Duration  Instructions System calls   Thread  Arguments and result");
    for (size_t i = 0; i < latency_shown(options, function->calls.count); i++)
        print_call(output, subject, latency, function->calls.items[i]);
    for (size_t i = 0; i < latency_shown(options, function->unfinished.count); i++)
        print_call(output, subject, latency, function->unfinished.items[i]);
    if (options.explain)
        print_explanation(output, subject->recording, &explanation, options);
    putc('\n', output->file);
    return NULL;
}

struct error *latency_print(const struct output *output, const struct subject *subject,
                            const struct latency *latency, struct latency_options options)
{
    vector_for_each(function, &latency->functions)
        TRY(print_function(output, subject, latency, function, options));
    output_begin(output);
    if (!latency->functions.count) {
        heading_print_note(output, "nothing passes the filters");
        return NULL;
    }
    fprintf(output->file, "%s" LATENCY_DISCLAIMER "%s\n", output_style(output, STYLE_DIM),
            output_style(output, STYLE_PLAIN));
    return NULL;
}
