#include "view/text/processes.h"
#include "cli/viewing.h"

static const struct option_spec options[] = {JSON_OPTION, {0}};

static struct error *show_processes(struct invocation *invocation, const struct subject *subject,
                                    const struct output *output)
{
    AUTO(process_tree_deinit) struct process_tree tree;
    TRY(process_tree_compute(subject, &tree));
    processes_print(output, subject, &tree);
    return NULL;
}

static struct error *run_processes(struct invocation *invocation)
{
    return viewing_run(invocation, show_processes);
}

static const struct command processes_command = {
    .name = "processes",
    .section = SECTION_VIEW,
    .summary = "The tree of processes, and how each ended",
    .usage = "[OPTION...] [FILE...]",
    .description = "Shows each process under its parent, with its arguments or title, when it ran "
                   "and how it ended. Self is its own share of the recording; tree adds its "
                   "descendants. A program in brackets ended before its arguments could be read.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall processes", "Which step of a build took the time, or failed?"},
                 {"footfall processes --focus '^parse'", "Which processes ran the parser?"}},
    .shows_caveats = true,
    .run = run_processes,
};
REGISTRY_ADD(command, processes_command);
