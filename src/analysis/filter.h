/* The choice of samples that every view offers. All zeroes chooses everything. */
#pragma once

#include "analysis/call_selection.h"
#include "recording/model/recording.h"
#include <regex.h>

struct filter {
    const char *threads, *exclude_threads; /* comma-separated substrings; exclusion wins */
    u32_vector pids;
    bool has_time;
    uint64_t from, to;       /* ns from the start of the recording; `to` is excluded */
    uint8_t states;          /* bit N: enum thread_state N; 0 for all */
    uint16_t event;          /* a row of recording->events */
    regex_t *focus, *ignore; /* matched against function names; or NULL */
    bool no_inline;
    const struct call_selection *calls; /* of a trace; or NULL. It is borrowed. */
};

void filter_deinit(struct filter *filter);

/* Sets *pattern, which filter_deinit() frees if it is the filter's. */
MUST_CHECK struct error *filter_compile(const char *text, regex_t **pattern);

/* Whether `focus` or `ignore` names a function. False for a NULL pattern. */
bool filter_matches(const regex_t *pattern, struct recording *recording, function_id function);

/* Whether it can leave anything out, the choice of event aside. */
bool filter_is_active(const struct filter *filter);

bool filter_accepts_thread(const struct filter *filter, const struct recording *recording,
                           thread_id thread);

/* A filter at work on one recording, remembering its verdict on each thread and stack. */
struct selection {
    const struct filter *filter;
    struct recording *recording;
    VECTOR(uint8_t) threads, functions, stacks;
};

void selection_init(struct selection *selection, struct recording *recording,
                    const struct filter *filter);
void selection_deinit(struct selection *selection);

/* --focus and --ignore alone. */
bool selection_accepts_stack(struct selection *selection, stack_id stack);

/* How many of a row's `count` samples are chosen: some, where --time cuts through a long wait. */
uint64_t selection_count(struct selection *selection, const struct sample *sample);
