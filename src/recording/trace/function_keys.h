/*
 * Tells which function a block lies in, for traces without stack pointers. There, only that shows
 * which frames a longjmp or an exception has left.
 */
#pragma once

#include "base/map.h"
#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct function_keys {
    const struct recording *recording;
    struct binaries *binaries; /* without them, no function is known */
    struct map modules;        /* -> its binary, or NULL */
};

struct block_function {
    uint32_t key; /* the same for all parts of a function; 0 if it has no symbol */
    bool begins;  /* the block is at the start of such a part */
};

void function_keys_deinit(struct function_keys *keys);

struct block_function function_keys_find(struct function_keys *keys,
                                         const struct trace_block *block);
