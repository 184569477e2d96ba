#include "view/text/coverage.h"
#include "analysis/coverage/coverage.h"
#include "analysis/coverage/subtraction.h"
#include "base/text.h"
#include "cli/viewing.h"

static const struct option_spec options[] = {
    {"source", 0, OPTION_FLAG, NULL, "Print the source with counts."},
    {"functions", 0, OPTION_FLAG, NULL, "A row for each function."},
    {"modules", 0, OPTION_FLAG, NULL, "Functions and instructions of every module, too."},
    SOURCES_OPTION,
    {"minus", 0, OPTION_PATH, "FILE", "Only what ran here and not in FILE. Repeatable."},
    {"fail-under", 0, OPTION_DECIMAL, "PERCENT",
     "Exit 3 if fewer lines ran; without lines, fewer instructions."},
    JSON_OPTION,
    {0},
};

/* Code that could not be counted must not let a gate pass, nor must having none. */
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
        return limit > 0 && coverage->problems.count
                   ? error_create("--fail-under cannot pass: %s", coverage->problems.items[0])
                   : NULL;
    progress_notice(invocation->progress, "%.2f%% of %s ran, which is under %g%%",
                    percent_of(ratio.run, ratio.all),
                    coverage->files.count ? "lines" : "instructions", limit);
    invocation->exit_code = EXIT_LIMIT_CROSSED;
    return NULL;
}

static struct error *subtract(struct invocation *invocation, const char *path,
                              const struct source_options *sources, struct coverage *coverage)
{
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(viewing_open(invocation, (char *const *)&path, 1, &opened));
    /* The filters and patterns are about the other side: all that ran here is taken away. */
    struct subject subject = opened.subject;
    struct source_options all = {.maps = sources->maps};
    subject.filter = &(struct filter){0};
    subject.sources = sources->include.count ? sources : &all;
    AUTO(coverage_deinit) struct coverage other = {0};
    TRY(error_wrap(coverage_compute(&(const struct subject *){&subject}, 1, false, &other),
                   "--minus %s", path));
    coverage_subtract(sources, coverage, &other);
    return NULL;
}

static struct error *run_coverage(struct invocation *invocation)
{
    if (option_decimal(invocation, "fail-under", 0) > 100)
        return error_usage("--fail-under is a percentage, so at most 100");
    AUTO(vector_deinit) string_vector others = {0};
    option_all(invocation, "minus", &others);
    if (others.count && option_given(invocation, "fail-under"))
        return error_usage("--fail-under judges all the code, and --minus leaves only part of it");
    if (others.count && option_given(invocation, "modules"))
        return error_usage("--minus compares source lines, which --modules does not count");
    AUTO(viewing_close_each) struct opened_subjects opened = {0};
    TRY(viewing_open_each(invocation, &opened));
    AUTO(coverage_deinit) struct coverage coverage = {0};
    TRY(coverage_compute(opened.subjects, opened.count, option_given(invocation, "modules"),
                         &coverage));
    if (others.count && !coverage.files.count)
        return error_remedy(error_create("--minus compares source lines, and none are counted"),
                            "build with -g, or choose sources with --include");
    vector_for_each(path, &others)
        TRY(subtract(invocation, *path, opened.subjects[0]->sources, &coverage));
    struct output output;
    viewing_begin_output(invocation, &output);
    coverage_print(&output, opened.subjects[0], &coverage,
                   (struct coverage_layout){.functions = option_given(invocation, "functions"),
                                            .source = option_given(invocation, "source"),
                                            .is_difference = others.count});
    TRY(viewing_end_output(&output));
    return check_gate(invocation, &coverage);
}

static const struct command coverage_command = {
    .name = "coverage",
    .section = SECTION_VIEW,
    .summary = "Lines, functions and branch directions that ran",
    .usage = "[OPTION...] [FILE...]",
    .description =
        "Holds a trace against all of your code, which needs no special build. "
        "Functions that the linker dropped count as not run. Processes and FILEs are merged. "
        "The sources of the system and of toolchains, and generated files, are left out.",
    .groups = {{"Options", options}, SOURCE_OPTIONS, FILTER_OPTIONS},
    .examples = {{"footfall record --trace --counts -- make check && footfall coverage",
                  "What does the test suite cover?"},
                 {"footfall coverage --source --include parser.c", "Which lines never ran?"},
                 {"footfall coverage --minus pass.rec fail.rec",
                  "What did only the failing run execute?"},
                 {"footfall coverage --exclude tests --fail-under 80 *.rec", "A gate for CI."}},
    .run = run_coverage,
};
REGISTRY_ADD(command, coverage_command);
