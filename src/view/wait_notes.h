/* Puts who is to blame for a wait into sentences, for the text, the terminal and the page alike. */
#pragma once

#include "analysis/subject.h"
#include "analysis/waits.h"
#include "base/buffer.h"
#include "base/json.h"

struct wait_note {
    char *text;    /* "held by writer, running in rebuild_index (table.c:88)" */
    frame_id site; /* the code that it names, or none */
    bool is_holder;
    uint64_t weight;
};

typedef VECTOR(struct wait_note) wait_note_vector;

/* What the holders were doing, and then the wakers; of each the largest few, down to 1%. */
void wait_notes_collect(const struct subject *subject, const struct wait *wait,
                        wait_note_vector *notes);
void wait_notes_deinit(wait_note_vector *notes);

/* The cause, or words that say that it is not known. */
const char *wait_notes_cause(const struct recording *recording, string_id cause);

/* Appends "rebuild_index (table.c:88)". */
void wait_notes_append_site(struct recording *recording, frame_id site, struct buffer *text);

/* Appends the innermost few of the program's own frames: "lock (port.cc:80) < put < main". */
void wait_notes_append_place(const struct subject *subject, stack_id stack, struct buffer *text);

/* Appends "worker (8 threads), main (4711)". */
void wait_notes_append_threads(const struct recording *recording, const struct wait *wait,
                               struct buffer *text);

/* Appends one step's part of a sentence such as "request waits for mutex table in get (t.c:8)",
 * "held by parser, which waits for file /data in load (p.c:31), woken by a device". */
void wait_notes_append_step(struct recording *recording, const struct wait_chain *chain,
                            size_t step, struct buffer *text);

/* For the page: the causes by rank, each with its notes, and the chains. */
void wait_notes_put_json(struct json_writer *json, const char *key, const struct subject *subject);
