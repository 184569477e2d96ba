#include "view/text/coverage.h"
#include "base/text.h"
#include "cli/viewing.h"

static const struct option_spec options[] = {
    {"source", 0, OPTION_FLAG, NULL, "Print the source with counts."},
    {"functions", 0, OPTION_FLAG, NULL, "A row for each function."},
    {"modules", 0, OPTION_FLAG, NULL, "Functions and instructions of every module, too."},
    {"fail-under", 0, OPTION_DECIMAL, "PERCENT",
     "Exit 3 if fewer lines ran; without lines, fewer instructions."},
    JSON_OPTION,
    {0},
};

/* Having nothing to count must not let a gate pass. */
static struct error *check_gate(struct invocation *invocation, const struct coverage *coverage)
{
    double limit = option_decimal(invocation, "fail-under", 0);
    struct coverage_ratio ratio = coverage->totals.lines;
    for (size_t i = 0; !coverage->files.count && i < coverage->modules.count; i++) {
        ratio.run += coverage->modules.items[i].instructions.run;
        ratio.all += coverage->modules.items[i].instructions.all;
    }
    if (limit > 0 && !ratio.all)
        return error_create("--fail-under has no code to judge by");
    if (100 * (double)ratio.run >= limit * (double)ratio.all)
        return NULL;
    progress_notice(invocation->progress, "%.2f%% of %s ran, which is under %g%%",
                    percent_of(ratio.run, ratio.all),
                    coverage->files.count ? "lines" : "instructions", limit);
    invocation->exit_code = EXIT_LIMIT_CROSSED;
    return NULL;
}

static struct error *run_coverage(struct invocation *invocation)
{
    if (option_decimal(invocation, "fail-under", 0) > 100)
        return error_usage("--fail-under is a percentage, so at most 100");
    AUTO(viewing_close_each) struct opened_subjects opened = {0};
    TRY(viewing_open_each(invocation, &opened));
    AUTO(coverage_deinit) struct coverage coverage = {0};
    TRY(coverage_compute(opened.subjects, opened.count, option_given(invocation, "modules"),
                         &coverage));
    struct output output;
    viewing_begin_output(invocation, &output);
    coverage_print(&output, opened.subjects[0], &coverage,
                   (struct coverage_layout){.functions = option_given(invocation, "functions"),
                                            .source = option_given(invocation, "source")});
    TRY(viewing_end_output(&output));
    return check_gate(invocation, &coverage);
}

static const struct command coverage_command = {
    .name = "coverage",
    .section = SECTION_VIEW,
    .summary = "Lines, functions and branch directions that ran",
    .usage = "[OPTION...] [FILE...]",
    .description = "Holds a trace against all the code in its binaries, which need no special "
                   "build. Processes and FILEs are merged. By default only your own sources count, "
                   "not the system's.",
    .groups = {{"Options", options}, SOURCE_OPTIONS, FILTER_OPTIONS},
    .examples = {{"footfall record --trace --counts -- make check && footfall coverage",
                  "What does the test suite cover?"},
                 {"footfall coverage --source --include parser.c", "Which lines never ran?"},
                 {"footfall coverage --exclude tests --fail-under 80 *.rec", "A gate for CI."}},
    .run = run_coverage,
};
REGISTRY_ADD(command, coverage_command);
