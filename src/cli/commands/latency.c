#include "view/text/latency.h"
#include "cli/viewing.h"

enum {
    DEFAULT_LIMIT = 10
};

static const struct option_spec options[] = {
    {"explain", 0, OPTION_FLAG, NULL, "Rank what the slow calls did that typical ones did not."},
    {"limit", 0, OPTION_NUMBER, "N",
     "Show N slowest calls and N causes for each function; 0 for all. Default 10, or 100 with "
     "--json."},
    JSON_OPTION,
    {0},
};

static struct error *show_latency(struct invocation *invocation, const struct subject *subject,
                                  const struct output *output)
{
    if (!recording_has_timed_calls(subject->recording))
        return error_remedy(error_create("%s holds no timed calls", subject->name),
                            "record with `footfall record --trace --timed FUNCTION`, for a "
                            "function that runs and is not inlined");
    AUTO(latency_deinit) struct latency latency = {0};
    TRY(latency_compute(subject, &latency));
    struct latency_options chosen = {
        option_number(invocation, "limit", output->json ? 10 * DEFAULT_LIMIT : DEFAULT_LIMIT),
        option_given(invocation, "explain")};
    return (output->json ? latency_print_json : latency_print)(output, subject, &latency, chosen);
}

static struct error *run_latency(struct invocation *invocation)
{
    return viewing_run(invocation, show_latency);
}

static const struct command latency_command = {
    .name = "latency",
    .section = SECTION_VIEW,
    .summary = "How long timed calls took, and why the slow ones were slow",
    .usage = "[OPTION...] [FILE]",
    .description =
        "For each function of `record --trace --timed`: the count, percentiles, a histogram, and "
        "the slowest calls with their arguments. Give a call's number to --call, in any view, to "
        "see that call alone. Here --focus and --ignore choose among the timed functions.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall latency --explain", "What did the slow calls do in addition?"},
                 {"footfall calls --call 8123", "The exact path of one of them."}},
    .run = run_latency,
};
REGISTRY_ADD(command, latency_command);
