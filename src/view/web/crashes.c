#include "view/web/crashes.h"

#include "analysis/ending.h"
#include "analysis/trace/call_outline.h"

enum {
    LAST_CALL_LIMIT = 200,
    FRAME_LIMIT = 1000 /* a stack that overflowed may have millions */
};

static void put_stack(struct json_writer *json, struct cataloguer *cataloguer,
                      const struct described_crash *crash)
{
    size_t count = MIN(crash->frames.count, FRAME_LIMIT), culprit = 0;
    json_begin_array(json, "stack");
    for (size_t i = 0; i < count; i++) {
        struct frame frame = cataloguer->recording->frames.items[crash->frames.items[i]];
        if (crash->frames.items[i] == crash->culprit &&
            crash->frames.items[culprit] != crash->culprit)
            culprit = i;
        json_begin_object(json, NULL);
        json_put_unsigned(json, "function", cataloguer_function(cataloguer, frame.function));
        json_put_unsigned(json, "file", cataloguer_file(cataloguer, frame.function, frame.file));
        json_put_unsigned(json, "line", frame.line);
        json_put_bool(json, "inlined", frame.inlined_into);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_unsigned(json, "culprit", culprit);
    json_put_bool(json, "cut", crash->is_cut || count < crash->frames.count);
}

/* Whether the next call is just like it: it also returned, and has no calls under it. */
static bool is_repeated(const struct last_call *call, const struct last_call *last)
{
    const struct last_call *next = call + 1;
    return call < last && next->function == call->function && next->depth == call->depth &&
           !next->is_open && (next == last || next[1].depth <= next->depth);
}

static struct error *put_last_calls(struct json_writer *json, struct cataloguer *cataloguer,
                                    thread_id thread)
{
    const struct recording *recording = cataloguer->recording;
    AUTO(vector_deinit) last_call_vector calls = {0};
    if (thread && recording->info.mode == MODE_TRACE &&
        !(recording->info.flags & RECORDING_COUNTS_ONLY))
        TRY(call_outline_last(cataloguer->recording, thread, LAST_CALL_LIMIT, &calls));
    json_begin_array(json, "lastCalls");
    size_t times = 1;
    vector_for_each(call, &calls) {
        if (is_repeated(call, vector_last(&calls))) {
            times++;
            continue;
        }
        json_begin_object(json, NULL);
        json_put_unsigned(json, "times", times);
        times = 1;
        json_put_unsigned(json, "function", cataloguer_function(cataloguer, call->function));
        json_put_unsigned(json, "depth", call->depth);
        json_put_bool(json, "open", call->is_open);
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

struct error *crashes_put(struct json_writer *json, struct cataloguer *cataloguer)
{
    AUTO(ending_deinit) struct ending ending;
    ending_find(cataloguer->recording, &ending);
    json_put_unsigned(json, "crashCount", ending.crash_count);
    json_begin_array(json, "crashes");
    vector_for_each(crash, &ending.crashes) {
        json_begin_object(json, NULL);
        json_put_visible(json, "summary", crash->summary);
        put_stack(json, cataloguer, crash);
        TRY(put_last_calls(json, cataloguer, crash->thread));
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

void crashes_put_summaries(struct json_writer *json, struct recording *recording)
{
    AUTO(ending_deinit) struct ending ending;
    ending_find(recording, &ending);
    json_begin_array(json, "crashes");
    vector_for_each(crash, &ending.crashes)
        json_put_visible(json, NULL, crash->summary);
    json_end_array(json);
}
