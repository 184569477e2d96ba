/* Decompresses one section: when it is first read, or ahead of that on a thread of its own. */
#pragma once

#include "base/cursor.h"
#include "binary/elf/contents.h"

enum {
    COMPRESSED_WITH_ZLIB = 1,
    COMPRESSED_WITH_ZSTD = 2,
};

struct inflation;

/* `input` lies in `contents`, which must outlive this. `size` is what the file claims. */
struct inflation *inflation_create(const struct contents *contents, struct cursor input,
                                   uint32_t method, uint64_t size);
void inflation_destroy(struct inflation *inflation);

/* Starts on it, if it is large enough to be worth a thread. */
void inflation_begin(struct inflation *inflation);
/* The bytes, which have a zero after them. NULL if they cannot be had. */
const uint8_t *inflation_finish(struct inflation *inflation, size_t *size);
