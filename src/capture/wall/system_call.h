/* The system calls of the processes that this machine can run. */
#pragma once

#include "capture/perf/record.h"

/* NULL for a call that is newer than the headers that footfall was built with. */
const char *system_call_name(enum isa isa, int64_t number);

/* The call that a thread with these registers has just made, going by the code before its pc, or
 * -1 if that does not show one. For when the kernel does not say. */
int64_t system_call_before(uint32_t tid, enum isa isa, const struct registers *registers);

/* The name of the call in which a perf sample caught a thread, or none. */
string_id system_call_of_sample(struct recording *recording, const struct perf_sample *sample);
