/*
 * Without BPF, nothing shows the registers of a thread that has been woken and has not run yet. But
 * it is still in the call in which it slept, so its stack still holds that call's return addresses.
 * If they are all those of one wait in which it has been seen before, it is in that wait: a call
 * from any other place would have overwritten one of them.
 */
#pragma once

#include "recording/model/rows.h"
#include "unwind/unwind.h"

struct return_slot {
    uint64_t address, value;
};

struct known_wait {
    struct sample sample;
    VECTOR(struct return_slot) slots; /* by rising address */
};

/* Of one thread, the most recent first. All zeroes is none. */
typedef VECTOR(struct known_wait) known_wait_vector;

void known_waits_deinit(known_wait_vector *waits);

/* `frames` are those that `input` was unwound to. */
void known_waits_add(known_wait_vector *waits, const struct sample *sample,
                     const struct unwind_input *input, const unwind_frame_vector *frames);

/* The one wait that the thread's stack matches now, or NULL. `room` is for a copy of it. */
const struct sample *known_waits_match(const known_wait_vector *waits, uint32_t tid, uint8_t *room,
                                       size_t room_size);
