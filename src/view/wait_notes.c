#include "view/wait_notes.h"

#include "analysis/function_names.h"
#include "analysis/wait_frames.h"
#include "base/file.h"
#include "base/text.h"
#include <string.h>

enum {
    MOST_NAMED = 3,
    MOST_CHAINS_ON_PAGE = 20
};

const char *wait_notes_cause(const struct recording *recording, string_id cause)
{
    return cause ? recording_string(recording, cause) : "[cause not observed]";
}

void wait_notes_append_site(struct recording *recording, frame_id site, struct buffer *text)
{
    struct frame frame = recording->frames.items[site];
    buffer_append_string(text, function_label(recording, frame.function));
    if (frame.file)
        buffer_printf(text, " (%s:%u)", file_base_name(recording_string(recording, frame.file)),
                      frame.line);
}

static void append_place(struct recording *recording, const char *prefix, struct wait_place place,
                         struct buffer *text)
{
    if (!place.site)
        return;
    buffer_append_string(text, prefix);
    wait_notes_append_site(recording, place.site, text);
    for (size_t i = 0; i < WAIT_PLACE_CALLERS && place.callers[i]; i++)
        buffer_printf(text, " < %s", function_label(recording, place.callers[i]));
}

void wait_notes_append_place(const struct subject *subject, stack_id stack, struct buffer *text)
{
    append_place(subject->recording, "",
                 wait_frames_place(subject->recording, stack, subject->filter->no_inline), text);
}

void wait_notes_append_threads(const struct recording *recording, const struct wait *wait,
                               struct buffer *text)
{
    const struct thread *threads = recording->threads.items;
    AUTO(map_deinit) struct map counts = {0};
    vector_for_each(share, &wait->threads)
        map_at(&counts, threads[share->id].name)->value++;
    size_t named = 0, left = wait->threads.count;
    vector_for_each(share, &wait->threads) {
        const struct thread *thread = &threads[share->id];
        uint64_t count = map_value(&counts, thread->name);
        if (!count || named == MOST_NAMED)
            continue;
        buffer_printf(text, "%s%s", named++ ? ", " : "", recording_string(recording, thread->name));
        if (count > 1)
            buffer_printf(text, " (%s threads)", text_count(count).text);
        else
            buffer_printf(text, " (%u)", thread->tid);
        map_remove(&counts, thread->name);
        left -= count;
    }
    if (left)
        buffer_printf(text, " and %s more", text_count(left).text);
}

static void append_ender(const struct recording *recording, bool is_holder, string_id name,
                         struct buffer *text)
{
    const char *words = recording_string(recording, name);
    bool is_thing = !is_holder && (!strcmp(words, "timer") || !strcmp(words, "device"));
    buffer_printf(text, "%s by %s%s", is_holder ? "held" : "woken", is_thing ? "a " : "", words);
}

void wait_notes_append_step(struct recording *recording, const struct wait_chain *chain,
                            size_t step, struct buffer *text)
{
    const struct wait_step *own = &chain->steps.items[step];
    if (step)
        append_ender(recording, own[-1].is_held, own->thread_name, text);
    else
        buffer_append_string(text, recording_string(recording, own->thread_name));
    buffer_printf(text, "%s waits for %s", step ? ", which" : "",
                  wait_notes_cause(recording, own->cause));
    append_place(recording, " in ", own->place, text);
    if (step + 1 == chain->steps.count && own->ended_by) {
        buffer_append_string(text, ", ");
        append_ender(recording, own->is_held, own->ended_by, text);
    }
}

static struct wait_note note_of(const struct subject *subject, const struct wait_party *party,
                                bool is_holder)
{
    struct recording *recording = subject->recording;
    struct buffer text = {0};
    struct wait_place place =
        wait_frames_place(recording, party->stack, subject->filter->no_inline);
    append_ender(recording, is_holder, party->pool_name, &text);
    if (is_holder && party->state == STATE_BLOCKED)
        buffer_printf(&text, ", waiting for %s", wait_notes_cause(recording, party->cause));
    else if (is_holder)
        buffer_append_string(&text,
                             party->state == STATE_RUNNING ? ", running" : ", waiting for a CPU");
    append_place(recording, " in ", place, &text);
    return (struct wait_note){buffer_take_string(&text), place.site, is_holder, party->weight};
}

static int compare_notes(const void *first, const void *second)
{
    const struct wait_note *a = first, *b = second;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->text, b->text);
}

/* Parties that read the same are added together. */
static void add_notes(const struct subject *subject, const wait_party_vector *parties,
                      bool is_holder, uint64_t least_weight, wait_note_vector *notes)
{
    AUTO(wait_notes_deinit) wait_note_vector all = {0};
    AUTO(map_deinit) struct map places = {0};
    vector_for_each(party, parties) {
        struct wait_note note = note_of(subject, party, is_holder);
        struct map_entry *place = map_at(&places, hash_bytes(note.text, strlen(note.text)));
        if (place->value) {
            all.items[place->value - 1].weight += note.weight;
            free(note.text);
        } else {
            vector_push(&all, note);
            place->value = all.count;
        }
    }
    vector_sort(&all, compare_notes);
    for (size_t i = 0; i < MIN(all.count, MOST_NAMED) && all.items[i].weight >= least_weight; i++) {
        vector_push(notes, all.items[i]);
        all.items[i].text = NULL;
    }
}

void wait_notes_collect(const struct subject *subject, const struct wait *wait,
                        wait_note_vector *notes)
{
    add_notes(subject, &wait->holder_stacks, true, wait->weight / 100, notes);
    add_notes(subject, &wait->wakers, false, wait->weight / 100, notes);
}

void wait_notes_deinit(wait_note_vector *notes)
{
    vector_for_each(note, notes)
        free(note->text);
    vector_deinit(notes);
}

static void put_cause(struct json_writer *json, const struct subject *subject,
                      const struct wait *wait)
{
    AUTO(wait_notes_deinit) wait_note_vector notes = {0};
    wait_notes_collect(subject, wait, &notes);
    json_begin_object(json, NULL);
    if (wait->cause)
        json_put_visible(json, "cause", recording_string(subject->recording, wait->cause));
    else
        json_put_null(json, "cause");
    json_put_bool(json, "idle", wait_is_idle(wait));
    json_begin_array(json, "notes");
    vector_for_each(note, &notes) {
        json_begin_object(json, NULL);
        json_put_string(json, "kind", note->is_holder ? "holder" : "waker");
        json_put_unsigned(json, "time_ns", note->weight);
        json_put_double(json, "share", percent_of(note->weight, wait->weight));
        json_put_visible(json, "text", note->text);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_chain(struct json_writer *json, struct recording *recording,
                      const struct wait_chain *chain)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    for (size_t step = 0; step < chain->steps.count; step++) {
        buffer_append_string(&text, step ? ", " : "");
        wait_notes_append_step(recording, chain, step, &text);
    }
    json_begin_object(json, NULL);
    json_put_unsigned(json, "time_ns", chain->weight);
    json_put_bool(json, "idle", wait_chain_is_idle(chain));
    json_put_visible(json, "text", buffer_string(&text));
    json_end_object(json);
}

void wait_notes_put_json(struct json_writer *json, const char *key, const struct subject *subject)
{
    AUTO(waits_deinit) struct waits waits;
    waits_compute(subject->recording, subject->filter, KERNEL_FRAMES_NONE, &waits);
    json_begin_object(json, key);
    json_begin_array(json, "causes");
    vector_for_each(wait, &waits.by_cause)
        put_cause(json, subject, wait);
    json_end_array(json);
    json_begin_array(json, "chains");
    for (size_t i = 0; i < MIN(waits.chains.count, MOST_CHAINS_ON_PAGE); i++)
        put_chain(json, subject->recording, &waits.chains.items[i]);
    json_end_array(json);
    json_end_object(json);
}
