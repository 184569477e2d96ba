#include "view/text/waits_json.h"

#include "analysis/wait_frames.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"

struct printer {
    struct json_writer *json;
    struct recording *recording;
    bool no_inline;
    size_t limit;
};

static void put_string(const struct printer *printer, const char *key, string_id string)
{
    json_put_string(printer->json, key,
                    string ? recording_string(printer->recording, string) : NULL);
}

static void put_amounts(const struct printer *printer, uint64_t count, uint64_t weight)
{
    json_put_unsigned(printer->json, "samples", count);
    json_put_unsigned(printer->json, "time_ns", weight);
}

static void put_frame(const struct printer *printer, const char *key, frame_id id)
{
    struct json_writer *json = printer->json;
    const struct frame *frame = &printer->recording->frames.items[id];
    const struct function *function = lookup_function(printer->recording, id);
    if (!id) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    put_string(printer, "name", function->name);
    json_put_string(json, "module", lookup_module_path(printer->recording, function->module));
    put_string(printer, "file", frame->file);
    json_put_unsigned(json, "line", frame->line);
    json_put_bool(json, "inlined", frame->inlined_into);
    json_end_object(json);
}

static void put_stack(const struct printer *printer, stack_id stack)
{
    AUTO(vector_deinit) u32_vector frames = {0};
    wait_frames_list(printer->recording, stack, printer->no_inline, &frames);
    put_frame(printer, "site", wait_frames_site(printer->recording, stack, printer->no_inline));
    json_begin_array(printer->json, "stack");
    vector_for_each(frame, &frames)
        put_frame(printer, NULL, *frame);
    json_end_array(printer->json);
}

static void put_threads(const struct printer *printer, const struct wait *wait)
{
    struct json_writer *json = printer->json;
    json_begin_array(json, "threads");
    vector_for_each(share, &wait->threads) {
        const struct thread *thread = &printer->recording->threads.items[share->id];
        json_begin_object(json, NULL);
        put_string(printer, "name", thread->name);
        json_put_unsigned(json, "pid", printer->recording->processes.items[thread->process].pid);
        json_put_unsigned(json, "tid", thread->tid);
        put_amounts(printer, share->count, share->weight);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_holders(const struct printer *printer, const struct wait *wait)
{
    struct json_writer *json = printer->json;
    json_begin_array(json, "holders");
    vector_for_each(holder, &wait->holders) {
        json_begin_object(json, NULL);
        put_string(printer, "name", holder->id);
        put_amounts(printer, holder->count, holder->weight);
        json_begin_array(json, "stacks");
        vector_for_each(party, &wait->holder_stacks) {
            if (party->name != holder->id)
                continue;
            json_begin_object(json, NULL);
            json_put_unsigned(json, "time_ns", party->weight);
            json_put_string(json, "state", thread_state_name(party->state));
            put_string(printer, "cause", party->cause);
            put_stack(printer, party->stack);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_wakers(const struct printer *printer, const struct wait *wait)
{
    struct json_writer *json = printer->json;
    json_begin_array(json, "wakers");
    vector_for_each(party, &wait->wakers) {
        const struct thread *thread = &printer->recording->threads.items[party->thread];
        json_begin_object(json, NULL);
        put_string(printer, "name", party->thread ? thread->name : party->name);
        if (party->thread)
            json_put_unsigned(json, "tid", thread->tid);
        else
            json_put_null(json, "tid");
        json_put_unsigned(json, "time_ns", party->weight);
        put_stack(printer, party->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_waits(const struct printer *printer, const char *key, const wait_vector *waits,
                      bool has_stacks)
{
    struct json_writer *json = printer->json;
    json_begin_array(json, key);
    for (size_t i = 0; i < MIN(waits->count, printer->limit); i++) {
        const struct wait *wait = &waits->items[i];
        json_begin_object(json, NULL);
        put_string(printer, "cause", wait->cause);
        put_amounts(printer, wait->count, wait->weight);
        json_put_unsigned(json, "blamed_ns", wait->blamed);
        json_put_bool(json, "idle", wait_is_idle(wait));
        put_threads(printer, wait);
        put_holders(printer, wait);
        put_wakers(printer, wait);
        if (has_stacks) {
            put_string(printer, "system_call", wait->system_call);
            put_stack(printer, wait->stack);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_chain(const struct printer *printer, const struct wait_chain *chain)
{
    struct json_writer *json = printer->json;
    json_begin_object(json, NULL);
    json_put_unsigned(json, "time_ns", chain->weight);
    json_put_bool(json, "idle", wait_chain_is_idle(chain));
    json_begin_array(json, "steps");
    vector_for_each(step, &chain->steps) {
        json_begin_object(json, NULL);
        put_string(printer, "thread", step->thread_name);
        put_string(printer, "cause", step->cause);
        put_frame(printer, "site", step->place.site);
        put_string(printer, "holder", step->is_held ? step->ended_by : 0);
        put_string(printer, "waker", step->is_held ? 0 : step->ended_by);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void waits_print_json(const struct output *output, const struct subject *subject,
                      const struct waits *waits, size_t limit)
{
    struct json_writer json = {.output = output->file};
    struct printer printer = {&json, subject->recording, subject->filter->no_inline,
                              limit ?: SIZE_MAX};
    output_begin(output);
    json_begin_object(&json, NULL);
    heading_put_json(&json, subject, waits->all_count);
    json_put_unsigned(&json, "blocked", waits->count);
    json_put_unsigned(&json, "blocked_ns", waits->weight);
    put_waits(&printer, "causes", &waits->by_cause, false);
    put_waits(&printer, "waits", &waits->by_stack, true);
    json_begin_array(&json, "chains");
    for (size_t i = 0; i < MIN(waits->chains.count, printer.limit); i++)
        put_chain(&printer, &waits->chains.items[i]);
    json_end_array(&json);
    json_end_object(&json);
}
