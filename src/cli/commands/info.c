#include "view/text/info.h"
#include "cli/viewing.h"

static const struct option_spec options[] = {JSON_OPTION, {0}};

static struct error *show_info(struct invocation *invocation, const struct subject *subject,
                               const struct output *output)
{
    info_print(output, subject);
    return NULL;
}

static struct error *run_info(struct invocation *invocation)
{
    return viewing_run(invocation, show_info);
}

static const struct command info_command = {
    .name = "info",
    .section = SECTION_VIEW,
    .summary = "What was recorded, how, and what was lost",
    .usage = "[OPTION...] [FILE...]",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall info", "Describe footfall.rec."},
                 {"footfall info --json perf.data", "Describe perf's file, for a script."}},
    .shows_caveats = true,
    .shows_events = true,
    .shows_weights = true,
    .run = run_info,
};
REGISTRY_ADD(command, info_command);
