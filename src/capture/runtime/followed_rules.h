/* Unwind rules for a thread that was interrupted in generated code, found by following the
 * instructions. That is slow, so the rules are kept. */
#pragma once

#include "binary/binary.h"
#include "capture/runtime/memory_cache.h"
#include "unwind/frame_state.h"
#include "unwind/rule.h"

struct generated_function {
    uint64_t version;           /* differs from that of any other code that was at its address */
    struct address_range range; /* a jump out of it is made with no frame */
    uint64_t entry;             /* or 0 */
    int64_t frame_size; /* at its calls; 0 if that is unknown, or the frame is not built yet */
};

/* All zeroes is empty. */
struct followed_rules {
    struct map by_place; /* a hash of the address and the version -> struct frame_rule */
};

void followed_rules_deinit(struct followed_rules *rules);

/* The rule at the state's pc, which lies in the function. */
bool followed_rules_find(struct followed_rules *rules, struct memory_cache *memory,
                         const struct generated_function *function, struct frame_state *state,
                         struct frame_rule *rule);
