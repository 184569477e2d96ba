/*
 * Code that can change at any moment is compared with memory before it runs.
 *
 * One comparison covers a stretch of a hot path in which the thread stores nothing, so a loop that
 * is laid out several times over is compared once. Another thread's change to that stretch is seen
 * the next time, which is no later than a CPU promises to see it: that takes a serializing
 * instruction, which ends the stretch, or membarrier(), after which stretches are single blocks.
 */
#pragma once

#include "capture/trace/translate/code/generator.h"

/* Writes the comparison that begins at a changeable block. Gives the first block beyond it. */
const struct planned_block *code_check_write(struct generator *generator,
                                             const struct planned_block *first);
