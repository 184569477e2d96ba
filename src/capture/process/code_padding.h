/*
 * Room for a little code in another process, without a system call there: the zeroes that pad the
 * end of its vDSO, or else of a program or a library. The first write makes that page private.
 */
#pragma once

#include "base/common.h"

/* From the end of the mapping: what calls are injected from, and before that the trampoline. Before
 * both there may be room for a batch of calls. */
enum {
    PADDING_INJECTION_SIZE = 176,
    PADDING_TRAMPOLINE_SIZE = 112,
    PADDING_SIZE = PADDING_INJECTION_SIZE + PADDING_TRAMPOLINE_SIZE,
    PADDING_BATCH_SIZE = 352,
};

bool code_padding_has_room_for_batch(uint32_t tid, uint64_t end);

/* The end of the first such mapping whose `size` bytes from `distance` before its end are zeroes,
 * or are `code` if that is not NULL. 0 if there is none. */
uint64_t code_padding_find(uint32_t tid, size_t distance, const uint8_t *code, size_t size);
