/* `bts record` and `bts trace`, as in the patches that once proposed them for perf. */
#include "cli/help.h"
#include "cli/options.h"
#include "cli/path_columns.h"
#include "cli/viewing.h"
#include "view/text/branches.h"

#define PERF_RECORDING "perf.data"

static const struct option_spec trace_options[] = {
    {"addr", 'a', OPTION_FLAG, NULL, "Print addresses."},
    {"comm", 'c', OPTION_FLAG, NULL, "Print the command."},
    {"pid", 'p', OPTION_FLAG, NULL, "Print the process id."},
    {"elfpath", 'e', OPTION_FLAG, NULL, "Print the path of the ELF file."},
    {"symbol", 's', OPTION_FLAG, NULL, "Print function+offset, which is the default."},
    {"all", 'A', OPTION_FLAG, NULL, "Print all five."},
    {"input", 'i', OPTION_PATH, "FILE", "Default footfall.rec, else perf.data."},
    {0},
};

/* Parses what follows the verb for `command`. `first` is put before it, if it is not NULL. */
static struct error *parse_rest(const struct invocation *outer, struct invocation *inner,
                                const char *first, string_vector *arguments, bool *help)
{
    vector_push(arguments, outer->operands[0]);
    if (first)
        vector_push(arguments, first);
    for (size_t i = 1; i <= outer->operand_count; i++)
        vector_push(arguments, outer->operands[i]);
    inner->progress = outer->progress;
    TRY(options_parse(inner, (char **)arguments->items, help));
    if (*help)
        help_print_command(stdout, outer->command);
    return NULL;
}

static struct error *record(struct invocation *invocation)
{
    if (invocation->given.count)
        return error_usage("--%s is for `bts trace`", invocation->given.items[0].spec->name);
    AUTO(vector_deinit) string_vector arguments = {0};
    AUTO(options_deinit) struct invocation inner = {.command = command_find("record")};
    bool help = false;
    struct error *error = parse_rest(invocation, &inner, "--trace", &arguments, &help);
    if (!error && !help)
        error = inner.command->run(&inner);
    invocation->exit_code = inner.exit_code;
    invocation->command = inner.command; /* its failures have their own exit code */
    return error;
}

static struct error *trace(struct invocation *invocation)
{
    AUTO(vector_deinit) string_vector arguments = {0};
    AUTO(options_deinit) struct invocation inner = {.command = invocation->command};
    bool help = false;
    TRY(parse_rest(invocation, &inner, NULL, &arguments, &help));
    if (help)
        return NULL;
    if (inner.operand_count)
        return error_usage("unexpected '%s': give the file with -i", inner.operands[0]);
    const char *path = option_text(&inner, "input", option_text(invocation, "input", NULL));
    if (!path && access(DEFAULT_RECORDING, F_OK) != 0 && access(PERF_RECORDING, F_OK) == 0)
        path = PERF_RECORDING;
    unsigned columns = (path_columns_given(invocation) | path_columns_given(&inner)) & ~COLUMN_LINE;

    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(viewing_open(invocation, (char *const *)&path, path != NULL, &opened));
    viewing_tell_caveats(&opened.subject);
    struct output output;
    viewing_begin_output(invocation, &output);
    TRY(branches_print(&output, &opened.subject,
                       &(struct branches_options){columns ? columns : COLUMN_SYMBOL, .kernel = true,
                                                  .like_bts = true}));
    return viewing_end_output(&output);
}

static struct error *run_bts(struct invocation *invocation)
{
    const char *verb = invocation->operand_count ? invocation->operands[0] : "";
    if (strcmp(verb, "record") == 0)
        return record(invocation);
    if (strcmp(verb, "trace") == 0)
        return trace(invocation);
    return error_usage("bts takes `record COMMAND...` or `trace`");
}

static const struct command bts_command = {
    .name = "bts",
    .section = SECTION_REPLACED,
    .summary = "Record and print branches, in place of `perf bts`",
    .usage = "record COMMAND... | [-acpesA] [-i FILE] trace",
    .description = "`bts record` is `record --trace`, and takes its options; it needs no Branch "
                   "Trace Store. `bts trace` prints a header and then each branch and each entry "
                   "from the kernel. Its flags may stand before or after `trace`.",
    .groups = {{"For trace", trace_options}},
    .examples = {{"footfall bts record ls -l", "Record every branch of a command."},
                 {"footfall bts -cas trace", "Print command, address and function for each."}},
    .takes_command = true,
    .run = run_bts,
};
REGISTRY_ADD(command, bts_command);
