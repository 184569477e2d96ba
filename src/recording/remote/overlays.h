/*
 * A kernel runs its programs at the same addresses, one after another. Which of them is in memory
 * shows in the bytes around the code that runs.
 */
#pragma once

#include "recording/remote/images.h"

/* For a machine: tells which images are overlays. Those are the ones that overlap, and all but the
 * first, since a program that was not given may run in their place. */
void overlays_find(struct images *images);

bool overlays_cover(const struct images *images, uint64_t address);

/* `bytes` is the memory from `start` on, around `address`. Makes the overlay that it holds the one
 * in memory, or none. */
void overlays_select(struct images *images, uint64_t address, uint64_t start, const uint8_t *bytes,
                     size_t size);
