/* One round of wall-clock sampling: each look becomes its thread's sample for the period. */
#pragma once

#include "base/clock.h"
#include "capture/wall/look.h"

/* A look also stands for the rounds that were missed just before it, up to this long. */
#define LONGEST_STAND_IN (20 * NS_PER_MS)

/* The `last` round only makes up for missed periods, and starts nothing that takes time. */
void round_run(struct wall *wall, struct looks *looks, uint64_t period, bool last);
