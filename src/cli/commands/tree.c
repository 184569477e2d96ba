#include "view/text/tree.h"
#include "analysis/inverted_tree.h"
#include "cli/viewing.h"

#define DEFAULT_THRESHOLD 0.5

static const struct option_spec options[] = {
    {"invert", 0, OPTION_FLAG, NULL, "Start from the leaves and show their callers."},
    {"merge", 0, OPTION_FLAG, NULL, "One tree for threads whose names differ only in a number."},
    {"threshold", 0, OPTION_DECIMAL, "PERCENT",
     "Leave out calls below this share of their thread. Default 0.5, or 0 with --json."},
    JSON_OPTION,
    {0},
};

static struct error *show_tree(struct invocation *invocation, const struct subject *subject,
                               const struct output *output)
{
    if (subject->recording->info.flags & RECORDING_COUNTS_ONLY)
        return error_remedy(error_create("%s holds counts, and no stacks", subject->name),
                            "see `footfall report`, or record with --trace and without --counts");
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_FUNCTIONS, subject->progress,
                        &profile));
    struct tree_layout layout = {
        .inverted = option_given(invocation, "invert"),
        .threshold = option_decimal(invocation, "threshold", output->json ? 0 : DEFAULT_THRESHOLD),
        .has_calls = profile.has_calls};
    AUTO(call_tree_deinit) struct call_tree tree;
    enum call_tree_grouping grouping =
        option_given(invocation, "merge") ? GROUP_THREAD_POOL : GROUP_THREAD;
    call_tree_build(&profile, (struct call_tree_options){grouping}, &tree);
    if (layout.inverted)
        call_tree_invert(&tree, layout.threshold);
    tree_print(output, subject, &tree, &layout);
    return NULL;
}

static struct error *run_tree(struct invocation *invocation)
{
    return viewing_run(invocation, show_tree);
}

static const struct command tree_command = {
    .name = "tree",
    .section = SECTION_VIEW,
    .summary = "A call tree for each thread",
    .usage = "[OPTION...] [FILE...]",
    .description = "Prints a call tree for each thread. A function that stands straight below "
                   "another was called by it; lines move right only where the tree forks.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall tree --threshold 2", "Only calls that take 2% or more."},
                 {"footfall tree --invert --focus memcpy", "Who calls memcpy?"},
                 {"footfall tree --merge --state blocked", "Where does a pool of threads wait?"}},
    .shows_caveats = true,
    .run = run_tree,
};
REGISTRY_ADD(command, tree_command);
