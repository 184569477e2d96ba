#include "view/text/samples.h"
#include "cli/viewing.h"

static struct error *show_samples(struct invocation *invocation, const struct subject *subject,
                                  const struct output *output)
{
    return samples_print(output, subject);
}

static struct error *run_samples(struct invocation *invocation)
{
    return viewing_run(invocation, show_samples);
}

static const struct command samples_command = {
    .name = "samples",
    .section = SECTION_VIEW,
    .summary = "Each sample with its frames",
    .usage = "[OPTION...] [FILE...]",
    .description = "Prints each sample in order of time, leaf first, with its registers and stack "
                   "bytes if it was recorded with --raw-stack.",
    .groups = {FILTER_OPTIONS},
    .examples = {{"footfall samples --time 1.5-1.6", "What happened in that tenth of a second?"},
                 {"footfall samples --focus truncated", "Which stacks were cut, and why?"}},
    .shows_weights = true,
    .run = run_samples,
};
REGISTRY_ADD(command, samples_command);
