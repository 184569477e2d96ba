/* The options that say what to record, shared by `record` and `top`. */
#pragma once

#include "capture/capture.h"
#include "cli/command.h"

extern const struct option_spec mode_options[];     /* --cpu, --wall */
extern const struct option_spec target_options[];   /* -p, --cgroup, -a, --remote, --image */
extern const struct option_spec sampling_options[]; /* -F, -e, -d, --threads, ... */
extern const struct option_spec tracing_options[];  /* --trace, --qemu, --start, ...: optional */

/* Refuses options that contradict each other or do nothing in the chosen mode. */
MUST_CHECK struct error *capture_request_parse(const struct invocation *invocation,
                                               struct capture_request *request);
void capture_request_deinit(struct capture_request *request);
