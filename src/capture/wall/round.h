/* One round of wall-clock sampling: each look becomes its thread's sample for the period. */
#pragma once

#include "capture/wall/look.h"

/* The `last` round only makes up for missed periods, and starts nothing that takes time. */
void round_run(struct wall *wall, struct looks *looks, uint64_t period, bool last);
