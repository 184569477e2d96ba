#include "view/text/branches.h"
#include "cli/path_columns.h"
#include "cli/viewing.h"
#include "view/text/last_stacks.h"

static const struct option_spec column_options[] = {
    {"show-pid", 'p', OPTION_FLAG, NULL, "The process."},
    {"show-tid", 't', OPTION_FLAG, NULL, "The thread."},
    {"comm", 'c', OPTION_FLAG, NULL, "The command, or the thread's name."},
    {"addr", 'a', OPTION_FLAG, NULL, "The address at run time."},
    {"symbol", 's', OPTION_FLAG, NULL, "Function and offset: the default without -a, -e and -l."},
    {"elfpath", 'e', OPTION_FLAG, NULL, "The file that holds the code."},
    {"line", 'l', OPTION_FLAG, NULL, "The source line."},
    {"all", 'A', OPTION_FLAG, NULL, "The same as -pcasel."},
    {0},
};

static const struct option_spec branch_options[] = {
    {"kernel", 0, OPTION_FLAG, NULL, "Also entries from the kernel: system calls and signals."},
    {"tail", 0, OPTION_NUMBER, "N", "Only the last N lines."},
    {"stack", 0, OPTION_FLAG, NULL, "End with the call stack at which each thread stopped."},
    {0},
};

static struct error *show_branches(struct invocation *invocation, const struct subject *subject,
                                   const struct output *output)
{
    struct branches_options options = {
        .columns = path_columns_given(invocation),
        .kernel = option_given(invocation, "kernel"),
        .has_tail = option_given(invocation, "tail"),
        .tail = option_number(invocation, "tail", 0),
    };
    if (options.columns < COLUMN_ADDRESS)
        options.columns |= COLUMN_SYMBOL;
    TRY(branches_print(output, subject, &options));
    if (option_given(invocation, "stack"))
        return last_stacks_print(output, subject, false);
    if (!options.has_tail || subject->filter->has_time)
        return NULL;
    /* Whoever reads the end of a crash wants its stack, and a script only the branches. */
    fflush(output->file);
    return last_stacks_print(output->progress ? output : &(struct output){.file = stderr}, subject,
                             true);
}

static struct error *run_branches(struct invocation *invocation)
{
    return viewing_run(invocation, show_branches);
}

static const struct command branches_command = {
    .name = "branches",
    .section = SECTION_VIEW,
    .summary = "Each taken branch of a trace",
    .usage = "[OPTION...] [FILE]",
    .description = "Prints FROM => TO for each jump, call and return that was taken, with all "
                   "threads in order of time. After a crash, --tail also shows the call stack.",
    .groups = {{"Columns", column_options}, {"Lines", branch_options}, FILTER_OPTIONS},
    .examples = {{"footfall branches --tail 20 -l", "By which source lines did it come to crash?"},
                 {"footfall branches -t --kernel", "With threads, system calls and signals."},
                 {"footfall branches --focus parse", "Only inside parse and what it calls."}},
    .run = run_branches,
};
REGISTRY_ADD(command, branches_command);
