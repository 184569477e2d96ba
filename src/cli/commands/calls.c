#include "view/text/calls.h"
#include "cli/viewing.h"

static const struct option_spec call_options[] = {
    {"depth", 0, OPTION_NUMBER, "N", "Only this many levels.", .minimum = 1},
    {"all", 0, OPTION_FLAG, NULL, "Also start-up, and the calls inside system libraries."},
    {0},
};

static struct error *show_calls(struct invocation *invocation, const struct subject *subject,
                                const struct output *output)
{
    return calls_print(output, subject, option_number(invocation, "depth", UINT64_MAX),
                       option_given(invocation, "all"));
}

static struct error *run_calls(struct invocation *invocation)
{
    return viewing_run(invocation, show_calls);
}

static const struct command calls_command = {
    .name = "calls",
    .section = SECTION_VIEW,
    .summary = "The calls of a trace, nested and in order",
    .usage = "[OPTION...] [FILE]",
    .description = "Prints each call with the instructions that it took, callees included, one "
                   "thread after another. A tail call stands beside the function that made it, and "
                   "each coroutine has its own depth. It starts at main, or with --focus at each "
                   "call of that function, and a call into a system library is one line.",
    .groups = {{"Layout", call_options}, FILTER_OPTIONS},
    .examples = {{"footfall calls --depth 3", "The outline of a run."},
                 {"footfall calls --focus '^parse$'", "Each call of parse, and what it called."}},
    .run = run_calls,
};
REGISTRY_ADD(command, calls_command);
