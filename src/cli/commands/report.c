#include "view/text/report.h"
#include "analysis/library_code.h"
#include "cli/viewing.h"

enum {
    SORT_SELF,
    SORT_TOTAL
};

static const struct option_spec options[] = {
    {"by", 0, OPTION_CHOICE, "function|line|address|module|thread|process|program",
     "What a row is. Default function."},
    {"sort", 0, OPTION_CHOICE, "self|total", "The order of the rows. Default self."},
    {"limit", 0, OPTION_NUMBER, "N", "Only the first N rows.", 1},
    JSON_OPTION,
    {0},
};

/* A function without a size has only inlined copies. */
static bool is_much_inlined_standard(const struct recording *recording,
                                     const struct breakdown *breakdown)
{
    uint64_t inlined = 0;
    vector_for_each(row, &breakdown->rows) {
        const struct function *function = &recording->functions.items[row->id];
        if (!function->size && (function->flags & (FUNCTION_LOCAL | FUNCTION_GLOBAL)) &&
            function_is_standard(recording, row->id))
            inlined += row->self;
    }
    return inlined > breakdown->count / 5;
}

static struct error *show_report(struct invocation *invocation, const struct subject *subject,
                                 const struct output *output)
{
    enum breakdown_key key = (enum breakdown_key)option_number(invocation, "by", BY_FUNCTION);
    bool by_total = option_number(invocation, "sort", SORT_SELF) == SORT_TOTAL;
    AUTO(report_deinit) struct report report = {0};
    struct breakdown *breakdown = &report.breakdown;
    TRY(breakdown_compute(subject->recording, subject->filter, key, subject->progress, breakdown));
    if (by_total)
        breakdown_sort_by_total(breakdown);
    if (!option_given(invocation, "event"))
        TRY(event_columns_compute(subject->recording, subject->filter, key, &report.events));
    event_columns_complete(&report.events, breakdown);
    if (report.events.count && !output->json)
        event_columns_sort(&report.events, by_total, breakdown);
    if (key == BY_FUNCTION && !output->json &&
        is_much_inlined_standard(subject->recording, breakdown)) {
        recording_fold_standard(subject->recording);
        TRY(breakdown_compute(subject->recording, subject->filter, key, subject->progress,
                              &report.folded));
    }
    report_print(output, subject, &report, option_number(invocation, "limit", SIZE_MAX));
    return NULL;
}

static struct error *run_report(struct invocation *invocation)
{
    return viewing_run(invocation, show_report);
}

static const struct command report_command = {
    .name = "report",
    .section = SECTION_VIEW,
    .summary = "Self and total by function, line, module or thread",
    .usage = "[OPTION...] [FILE...]",
    .description =
        "Ranks where the samples or instructions fell. Self is in the function's own "
        "code; total adds all that it called. FILE defaults to footfall.rec, and several "
        "are merged. Several events stand side by side, unless --event picks one.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall report --limit 20", "The twenty hottest functions."},
                 {"footfall report --by line --focus '^parse'", "Hot lines under the parser."},
                 {"footfall report --by thread", "After --wall: each thread's time by state."}},
    .shows_caveats = true,
    .shows_events = true,
    .run = run_report,
};
REGISTRY_ADD(command, report_command);
