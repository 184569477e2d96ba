/*
 * Turns a thread's measured time into samples. The timesheet says how many samples each state is
 * due; sightings, which are stacks seen in that state, share them out. So the split by state has no
 * sampling error, and the samples tile the thread's life however late a round comes. Time that the
 * sightings are too few to stand for is marked as estimated or not observed.
 */
#pragma once

#include "base/vector.h"
#include "recording/model/rows.h"

/* A sighting is a `struct sample` whose weight is the nanoseconds that it is evidence for. */
typedef VECTOR(struct sample) sample_vector;

struct account {
    sample_vector sightings; /* that no sample has come from yet */
    struct sample latest;    /* its weight is 0 if there has been none */
    uint64_t cover;          /* ns that sightings may yet stand for */
    uint64_t written;        /* samples */
};

struct ledger {
    uint64_t period, start;
    uint64_t phase; /* below `period`: rounds the thread's life to whole samples */
    uint64_t seed;
    /* Running threads can be seen only in user code. Then sightings stand for no more than their
     * weight, and the rest of the running time was in the kernel. */
    bool kernel_hidden;
    struct account accounts[STATE_COUNT];
};

/* To initialise one, set the fields above `accounts` and zero the rest. */
void ledger_deinit(struct ledger *ledger);

void ledger_add_sighting(struct ledger *ledger, const struct sample *sighting);

/* Takes up to `weight` back from the last sighting of its state, if that is like this one and no
 * sample has come from it. Gives how much it took. */
uint64_t ledger_retract(struct ledger *ledger, const struct sample *sighting, uint64_t weight);

/* Drops every sighting, for when their ids have become void. No time is lost. */
void ledger_forget_sightings(struct ledger *ledger);

/* Appends the samples that are due, in order of time and without a thread. Some may wait for a
 * sighting, unless `last`: then the samples add up to the time from `start` to `now`. */
void ledger_settle(struct ledger *ledger, const uint64_t spent[STATE_COUNT], uint64_t now,
                   bool last, sample_vector *samples);
