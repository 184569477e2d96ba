#include "view/web/latency.h"

#include "analysis/latency/call_values.h"
#include "analysis/profile.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/latency_notes.h"
#include <inttypes.h>

/* Each set of calls is replayed for its stacks, so there cannot be many. */
enum {
    SLOWEST_SHOWN = 10,
    CAUSES_SHOWN = 8,
    DETAILED_FUNCTIONS = 5
};

struct call_set {
    const struct timed_call *const *calls;
    size_t count;
    char *label;
};

struct latency_writer {
    struct json_writer *json;
    const struct subject *subject;
    struct cataloguer *cataloguer;
    struct latency latency;
    VECTOR(struct call_set) sets;
    struct map stack_hashes;
    struct map rows; /* a thread and the hash of a stack -> its first row of samples, plus one */
};

static void latency_writer_deinit(struct latency_writer *writer)
{
    latency_deinit(&writer->latency);
    vector_for_each(set, &writer->sets)
        free(set->label);
    vector_deinit(&writer->sets);
    map_deinit(&writer->stack_hashes);
    map_deinit(&writer->rows);
}

static void put_owned(struct json_writer *json, const char *key, char *text)
{
    json_put_visible(json, key, text);
    free(text);
}

/* It takes the label. */
static void put_set(struct latency_writer *writer, const struct function_latency *function,
                    size_t first, size_t count, char *label)
{
    bool is_kept = count && function - writer->latency.functions.items < DETAILED_FUNCTIONS;
    if (is_kept)
        vector_push(&writer->sets, (struct call_set){function->calls.items + first, count, label});
    else
        free(label);
    json_put_unsigned(writer->json, "set", is_kept ? writer->sets.count : 0);
}

static void put_bars(struct latency_writer *writer, const struct function_latency *function)
{
    struct json_writer *json = writer->json;
    json_begin_array(json, "bars");
    vector_for_each(bar, &function->histogram) {
        AUTO_FREE char *range = latency_notes_bar(bar);
        json_begin_object(json, NULL);
        json_put_visible(json, "range", range);
        json_put_unsigned(json, "calls", bar->count);
        put_set(writer, function, bar->first, bar->count, string_format("Calls of %s", range));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_slowest(struct latency_writer *writer, const struct function_latency *function)
{
    struct json_writer *json = writer->json;
    json_begin_array(json, "slowest");
    for (size_t i = 0; i < MIN(function->calls.count, SLOWEST_SHOWN); i++) {
        const struct timed_call *call = function->calls.items[i];
        uint64_t number = timed_call_number(&writer->latency.calls, call);
        json_begin_object(json, NULL);
        json_put_unsigned(json, "call", number);
        json_put_unsigned(json, "duration", call->duration);
        json_put_unsigned(json, "instructions", timed_call_facts(call).instructions);
        put_owned(json, "values", call_values_describe(writer->subject->recording, call));
        put_set(writer, function, i, 1, string_format("Call %" PRIu64, number));
        json_end_object(json);
    }
    json_end_array(json);
}

static struct error *put_function(struct latency_writer *writer,
                                  const struct function_latency *function)
{
    struct json_writer *json = writer->json;
    AUTO(explanation_deinit) struct explanation explanation = {0};
    bool is_detailed = function - writer->latency.functions.items < DETAILED_FUNCTIONS;
    if (is_detailed)
        TRY(explanation_compute(writer->subject, function, &explanation));
    json_begin_object(json, NULL);
    json_put_unsigned(json, "function",
                      cataloguer_function(writer->cataloguer, function->function));
    put_owned(json, "summary", latency_notes_summary(function));
    put_owned(json, "exceptions", latency_notes_exceptions(function));
    put_owned(json, "comparison",
              is_detailed ? latency_notes_comparison(&explanation)
                          : string_copy("This page holds no paths for this function's calls: use "
                                        "`footfall latency --explain` and --call."));
    put_bars(writer, function);
    put_slowest(writer, function);
    json_begin_array(json, "causes");
    for (size_t i = 0; i < MIN(explanation.causes.count, CAUSES_SHOWN); i++) {
        json_begin_object(json, NULL);
        json_put_unsigned(json, "time", (uint64_t)explanation.causes.items[i].extra_ns);
        put_owned(json, "text",
                  latency_notes_cause(writer->subject->recording, &explanation.causes.items[i]));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

/* Two sums of one trace may name the same chain of functions by different locations. */
static uint64_t key_of(struct latency_writer *writer, thread_id thread, stack_id stack)
{
    struct recording *recording = writer->subject->recording;
    uint64_t hash = map_value(&writer->stack_hashes, stack);
    if (hash)
        return hash_pair(hash, thread);
    for (stack_id id = stack; id; id = recording->stacks.items[id].caller) {
        frame_id frame = lookup_location(recording, recording->stacks.items[id].location);
        if (writer->subject->filter->no_inline)
            frame = lookup_outermost(recording, frame);
        for (; frame; frame = recording->frames.items[frame].inlined_into)
            hash = hash_pair(hash,
                             lookup_canonical(recording, recording->frames.items[frame].function));
    }
    map_at(&writer->stack_hashes, stack)->value = hash;
    return hash_pair(hash, thread);
}

static struct error *put_set_rows(struct latency_writer *writer, const struct call_set *set)
{
    struct json_writer *json = writer->json;
    AUTO(call_selection_deinit) struct call_selection selection = {0};
    latency_select(set->calls, set->count, &selection);
    struct filter filter = *writer->subject->filter;
    filter.calls = &selection;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(writer->subject->recording, &filter, DETAIL_FUNCTIONS,
                        writer->subject->progress, &profile));
    json_begin_object(json, NULL);
    json_put_visible(json, "label", set->label);
    json_begin_array(json, "rows");
    vector_for_each(entry, &profile.entries) {
        uint64_t row = map_value(&writer->rows, key_of(writer, entry->thread, entry->stack));
        if (!row)
            continue;
        json_begin_array(json, NULL);
        json_put_unsigned(json, NULL, row - 1);
        json_put_unsigned(json, NULL, entry->count);
        json_put_unsigned(json, NULL, entry->calls);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

struct error *latency_put(struct json_writer *json, const struct subject *subject,
                          const struct columns *columns)
{
    AUTO(latency_writer_deinit) struct latency_writer writer = {json, subject, columns->cataloguer};
    if (recording_has_timed_calls(subject->recording))
        TRY(latency_compute(subject, &writer.latency));
    json_begin_array(json, "latency");
    vector_for_each(function, &writer.latency.functions)
        TRY(put_function(&writer, function));
    json_end_array(json);
    for (size_t i = writer.sets.count ? columns->moments->rows.count : 0; i-- > 0;) {
        const struct moment *row = &columns->moments->rows.items[i];
        map_at(&writer.rows, key_of(&writer, row->thread, row->stack))->value = i + 1;
    }
    json_begin_array(json, "callSets");
    vector_for_each(set, &writer.sets)
        TRY(put_set_rows(&writer, set));
    json_end_array(json);
    return NULL;
}
