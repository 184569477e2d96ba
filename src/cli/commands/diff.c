#include "view/text/diff.h"
#include "analysis/source/own_code.h"
#include "cli/viewing.h"
#include "formats/exporter.h"

static const struct option_spec options[] = {
    {"fail-above", 0, OPTION_DECIMAL, "PERCENT", "Exit 3 if the total grew by more than this."},
    {"limit", 0, OPTION_NUMBER, "N", "Only the N largest changes.", 1},
    {"output", 'o', OPTION_PATH, "OUT", "Also write a differential flame graph, .svg or .html."},
    {"path", 0, OPTION_FLAG, NULL, "Show the first branch where two traces part."},
    {"start", 0, OPTION_TEXT, "SYMBOL", "Where --path begins to compare. Default main."},
    JSON_OPTION,
    {0},
};

static bool is_in_own_code(const struct subject *const subjects[2], const struct parting *parting)
{
    int side = parting->sides[NEW].from ? NEW : OLD;
    const struct recording *recording = subjects[side]->recording;
    return own_code_has_module(recording,
                               recording->locations.items[parting->sides[side].from].module);
}

static struct error *show_parting(struct invocation *invocation,
                                  const struct subject *const subjects[2])
{
    const char *start = option_text(invocation, "start", "main");
    AUTO(parting_deinit) struct parting first = {0};
    AUTO(parting_deinit) struct parting own = {0};
    TRY(parting_find(subjects[OLD], subjects[NEW], start, false, &first));
    if (first.found && !is_in_own_code(subjects, &first))
        TRY(parting_find(subjects[OLD], subjects[NEW], start, true, &own));
    struct output output;
    viewing_begin_output(invocation, &output);
    parting_print(&output, subjects, start, &first, own.found || own.common ? &own : NULL);
    return viewing_end_output(&output);
}

static struct error *show_changes(struct invocation *invocation,
                                  const struct subject *const subjects[2])
{
    AUTO(diff_deinit) struct diff diff = {0};
    TRY(diff_compute(subjects[OLD], subjects[NEW], &diff));
    struct output output;
    viewing_begin_output(invocation, &output);
    diff_print(&output, subjects, &diff, option_number(invocation, "limit", SIZE_MAX));
    TRY(viewing_end_output(&output));
    double limit = option_decimal(invocation, "fail-above", 0);
    if (option_given(invocation, "fail-above") && diff_growth_percent(&diff.whole) > limit) {
        progress_notice(invocation->progress, "the total grew by %.3f%%, which is above %g%%",
                        diff_growth_percent(&diff.whole), limit);
        invocation->exit_code = EXIT_LIMIT_CROSSED;
    }
    return NULL;
}

static struct error *run_diff(struct invocation *invocation)
{
    bool path = option_given(invocation, "path");
    if (invocation->operand_count != 2)
        return error_usage("diff takes two files, OLD and NEW");
    if (option_given(invocation, "start") && !path)
        return error_usage("--start is only for --path");
    if (option_given(invocation, "fail-above") && path)
        return error_usage("--fail-above and --path cannot go together");
    const char *out = option_text(invocation, "output", NULL);
    const struct exporter *exporter = NULL;
    if (out)
        TRY(exporter_find(NULL, out, &exporter));
    AUTO(viewing_close_each) struct opened_subjects opened = {0};
    TRY(viewing_open_each(invocation, &opened));
    struct export_request request = {.subject = opened.subjects[NEW],
                                     .baseline = opened.subjects[OLD]};
    if (out)
        TRY(exporter_run(exporter, request, out));
    return path ? show_parting(invocation, opened.subjects)
                : show_changes(invocation, opened.subjects);
}

static const struct command diff_command = {
    .name = "diff",
    .section = SECTION_VIEW,
    .summary = "What changed between two recordings",
    .usage = "[OPTION...] OLD NEW",
    .description = "Compares by function, matching names across rebuilds. Between traces the "
                   "changes are exact; between samples, those within noise are marked.",
    .groups = {{"Options", options}, FILTER_OPTIONS, SOURCE_OPTIONS},
    .examples = {{"footfall diff -o change.svg before.rec after.rec", "What got slower?"},
                 {"footfall diff --fail-above 1 main.rec branch.rec",
                  "With traces: a gate that a noisy machine cannot upset."},
                 {"footfall diff --path passes.rec fails.rec", "Why does this input fail?"}},
    .shows_weights = true,
    .run = run_diff,
};
REGISTRY_ADD(command, diff_command);
