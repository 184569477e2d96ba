#include "view/text/diff.h"
#include "analysis/source/own_code.h"
#include "cli/outputs.h"
#include "cli/viewing.h"
#include "formats/exporter.h"
#include <errno.h>

enum {
    SORT_SELF,
    SORT_TOTAL
};

static const struct option_spec options[] = {
    {"fail-above", 0, OPTION_DECIMAL, "PERCENT",
     "Exit 3 if the total grew by more than this, or if NEW is not a whole run like OLD."},
    {"function", 0, OPTION_TEXT, "NAME",
     "Show this function first; --fail-above judges it instead of the total. Repeatable."},
    {"sort", 0, OPTION_CHOICE, "self|total",
     "The change that orders the rows, and that --function means. Default self."},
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
    bool by_total = option_number(invocation, "sort", SORT_SELF) == SORT_TOTAL;
    if (by_total && !diff.has_totals)
        return error_remedy(error_create("--sort total needs stacks in both recordings"),
                            "record without --counts, or count one function with --inside");
    AUTO(vector_deinit) string_vector functions = {0};
    option_all(invocation, "function", &functions);
    const char *unknown = diff_choose(&diff, subjects, &functions);
    diff_sort(&diff, by_total);
    bool is_gate = option_given(invocation, "fail-above");
    AUTO(gate_deinit) struct gate gate = {.limit = option_decimal(invocation, "fail-above", 0)};
    if (is_gate)
        gate_judge(&gate, subjects, &diff, &functions);
    else if (unknown)
        return error_create("neither recording has a function named %s", unknown);

    struct output output;
    viewing_begin_output(invocation, &output);
    diff_print(&output, subjects, &diff, is_gate ? &gate : NULL,
               option_number(invocation, "limit", SIZE_MAX));
    struct error *error = viewing_end_output(&output);
    vector_for_each(failure, &gate.failures)
        progress_notice(invocation->progress, "the gate fails: %s", *failure);
    if (!gate.failures.count)
        return error;
    error_destroy(error); /* a reader such as `head` that left early must not make it pass */
    invocation->exit_code = EXIT_LIMIT_CROSSED;
    return NULL;
}

static struct error *check_usage(const struct invocation *invocation)
{
    static const char *const not_for_paths[] = {"fail-above", "function", "sort"};
    bool path = option_given(invocation, "path");
    if (invocation->operand_count && invocation->operand_count != 2)
        return error_usage("diff takes two files, OLD and NEW, or none");
    if (option_given(invocation, "start") && !path)
        return error_usage("--start is only for --path");
    for (size_t i = 0; i < COUNT_OF(not_for_paths); i++)
        if (path && option_given(invocation, not_for_paths[i]))
            return error_usage("--%s and --path cannot go together", not_for_paths[i]);
    return NULL;
}

static struct error *open_both(struct invocation *invocation, struct opened_subjects *opened)
{
    static char *last_two[] = {DEFAULT_RECORDING ".old", DEFAULT_RECORDING, NULL};
    if (invocation->operand_count)
        return viewing_open_each(invocation, opened);
    struct invocation with_files = *invocation;
    with_files.operands = last_two;
    with_files.operand_count = 2;
    TRY(outputs_check_given(&with_files));
    struct error *error = viewing_open_each(&with_files, opened);
    if (error && error->number == ENOENT)
        return error_remedy(error, "record twice first, or name two files");
    return error;
}

static struct error *run_diff(struct invocation *invocation)
{
    TRY(check_usage(invocation));
    const char *out = option_text(invocation, "output", NULL);
    const struct exporter *exporter = NULL;
    if (out)
        TRY(exporter_find(NULL, out, &exporter));
    AUTO(viewing_close_each) struct opened_subjects opened = {0};
    TRY(open_both(invocation, &opened));
    struct export_request request = {.subject = opened.subjects[NEW],
                                     .baseline = opened.subjects[OLD]};
    if (out)
        TRY(exporter_run(exporter, request, out));
    return option_given(invocation, "path") ? show_parting(invocation, opened.subjects)
                                            : show_changes(invocation, opened.subjects);
}

static const struct command diff_command = {
    .name = "diff",
    .section = SECTION_VIEW,
    .summary = "What changed between two recordings",
    .usage = "[OPTION...] [OLD NEW]",
    .description = "Compares by function, also across rebuilds. Without files, it compares "
                   "footfall.rec.old with footfall.rec. Between traces the changes are exact. "
                   "Between samples, those within noise are marked, and recordings that a time "
                   "limit or Ctrl-C ended are compared by rate.",
    .groups = {{"Options", options}, FILTER_OPTIONS, SOURCE_OPTIONS},
    .examples = {{"footfall diff -o change.svg before.rec after.rec", "What got slower?"},
                 {"footfall diff --fail-above 1 main.rec branch.rec",
                  "With traces: a gate that a noisy machine cannot upset."},
                 {"footfall diff --fail-above 2 --function parse --sort total",
                  "The same for one function, with all that it calls."},
                 {"footfall diff --path passes.rec fails.rec", "Why does this input fail?"}},
    .shows_weights = true,
    .run = run_diff,
};
REGISTRY_ADD(command, diff_command);
