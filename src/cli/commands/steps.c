#include "view/text/steps.h"
#include "cli/path_columns.h"
#include "cli/viewing.h"

static const struct option_spec column_options[] = {
    {"show-pid", 'p', OPTION_FLAG, NULL, "The process."},
    {"show-tid", 't', OPTION_FLAG, NULL, "The thread."},
    {"addr", 'a', OPTION_FLAG, NULL, "The address at run time, as 16 hexadecimal digits."},
    {"symbol", 's', OPTION_FLAG, NULL, "Function and offset: the default without -a."},
    {"line", 'l', OPTION_FLAG, NULL, "Also the source line."},
    {0},
};

static struct error *show_steps(struct invocation *invocation, const struct subject *subject,
                                const struct output *output)
{
    unsigned columns = path_columns_given(invocation);
    return steps_print(output, subject, columns | (columns & COLUMN_ADDRESS ? 0 : COLUMN_SYMBOL));
}

static struct error *run_steps(struct invocation *invocation)
{
    return viewing_run(invocation, show_steps);
}

static const struct command steps_command = {
    .name = "steps",
    .section = SECTION_VIEW,
    .summary = "Each instruction of a trace",
    .usage = "[OPTION...] [FILE]",
    .description = "Prints a line for each instruction that ran, such as main or main(+0x4), with "
                   "all threads in order of time.",
    .groups = {{"Columns", column_options}, FILTER_OPTIONS},
    .examples = {{"footfall steps --focus main -l", "From main on, with source lines."},
                 {"footfall steps -a", "Addresses only."}},
    .run = run_steps,
};
REGISTRY_ADD(command, steps_command);
