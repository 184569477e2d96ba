#include "analysis/function_names.h"
#include "analysis/latency/call_values.h"
#include "analysis/latency/explanation.h"
#include "base/clock.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include "view/text/latency.h"
#include <math.h>

static void put_call(struct json_writer *json, const struct recording *recording,
                     const struct latency *latency, const struct timed_call *call)
{
    struct call_facts facts = timed_call_facts(call);
    AUTO(call_values_deinit) struct call_values values;
    call_values_init(&values, recording, call);
    json_begin_object(json, NULL);
    json_put_unsigned(json, "call", timed_call_number(&latency->calls, call));
    json_put_unsigned(json, "tid", recording->threads.items[call->thread].tid);
    json_put_double(json, "start_s",
                    clock_seconds(call->start - MIN(call->start, recording->info.start_time)));
    json_put_unsigned(json, "duration_ns", call->duration);
    json_put_unsigned(json, "instructions", facts.instructions);
    json_put_unsigned(json, "system_calls_ns", facts.in_system_calls);
    json_put_unsigned(json, "suspended_ns", facts.suspended);
    json_put_unsigned(json, "paused_ns", facts.paused);
    json_put_bool(json, "unwound", call->flags & TIMING_UNWOUND);
    json_put_bool(json, "triggered", call->flags & TIMING_TRIGGERED);
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < values.count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", values.arguments[i].name);
        json_put_string(json, "value", values.arguments[i].text);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_string(json, "result", values.result);
    json_end_object(json);
}

static void put_calls(struct json_writer *json, const char *key, const struct recording *recording,
                      const struct latency *latency, const timed_call_list *calls, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        put_call(json, recording, latency, calls->items[i]);
    json_end_array(json);
}

static void put_explanation(struct json_writer *json, struct recording *recording,
                            const struct explanation *explanation, struct latency_options options)
{
    static const char *const kinds[] = {[CAUSE_FUNCTION] = "function",
                                        [CAUSE_SYSTEM_CALL] = "system_call",
                                        [CAUSE_OFF_CPU] = "off_cpu",
                                        [CAUSE_COROUTINES] = "coroutines"};
    json_put_unsigned(json, "slow_calls", explanation->slow_count);
    json_put_unsigned(json, "slow_ns", (uint64_t)explanation->slow_ns);
    json_put_unsigned(json, "typical_ns", (uint64_t)explanation->typical_ns);
    json_begin_array(json, "explanation");
    for (size_t i = 0; i < latency_shown(options, explanation->causes.count); i++) {
        const struct latency_cause *cause = &explanation->causes.items[i];
        json_begin_object(json, NULL);
        json_put_string(json, "name", cause->name);
        json_put_string(json, "kind", kinds[cause->kind]);
        json_put_signed(json, "extra_instructions", llround(cause->extra_instructions));
        json_put_signed(json, "extra_ns", llround(cause->extra_ns));
        json_put_double(json, "calls", cause->slow_calls);
        json_put_double(json, "typical_calls", cause->typical_calls);
        json_begin_array(json, "path");
        vector_for_each(function, &cause->path)
            json_put_string(json, NULL, function_name(recording, *function));
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_figures(struct json_writer *json, struct recording *recording,
                        const struct function_latency *function)
{
    json_put_string(json, "name", function_name(recording, function->function));
    json_put_string(
        json, "module",
        lookup_module_path(recording, recording->functions.items[function->function].module));
    json_put_unsigned(json, "calls", function->calls.count);
    json_put_unsigned(json, "unwound_calls", function->unwound);
    json_put_unsigned(json, "unfinished_calls", function->unfinished.count);
    json_put_unsigned(json, "inlined_calls", function->inlined);
    json_put_unsigned(json, "total_ns", function->total);
    json_put_unsigned(json, "p50_ns", latency_quantile(function, 500));
    json_put_unsigned(json, "p90_ns", latency_quantile(function, 900));
    json_put_unsigned(json, "p99_ns", latency_quantile(function, 990));
    json_put_unsigned(json, "max_ns", latency_quantile(function, 1000));
    json_begin_array(json, "histogram");
    vector_for_each(bar, &function->histogram) {
        json_begin_object(json, NULL);
        json_put_unsigned(json, "from_ns", bar->from);
        json_put_unsigned(json, "to_ns", bar->to);
        json_put_unsigned(json, "calls", bar->count);
        json_end_object(json);
    }
    json_end_array(json);
}

struct error *latency_print_json(const struct output *output, const struct subject *subject,
                                 const struct latency *latency, struct latency_options options)
{
    struct recording *recording = subject->recording;
    struct json_writer json = {output->file};
    output_begin(output);
    json_begin_object(&json, NULL);
    heading_put_caveats(&json, recording);
    json_begin_array(&json, "functions");
    vector_for_each(function, &latency->functions) {
        json_begin_object(&json, NULL);
        put_figures(&json, recording, function);
        put_calls(&json, "slowest", recording, latency, &function->calls,
                  latency_shown(options, function->calls.count));
        put_calls(&json, "unfinished", recording, latency, &function->unfinished,
                  latency_shown(options, function->unfinished.count));
        AUTO(explanation_deinit) struct explanation explanation = {0};
        if (options.explain) {
            TRY(explanation_compute(subject, function, &explanation));
            put_explanation(&json, recording, &explanation, options);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return NULL;
}
