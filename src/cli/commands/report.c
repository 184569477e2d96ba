#include "view/text/report.h"
#include "cli/viewing.h"

enum {
    SORT_SELF,
    SORT_TOTAL
};

static const struct option_spec options[] = {
    {"by", 0, OPTION_CHOICE, "function|line|address|module|thread|process",
     "What a row is. Default function."},
    {"sort", 0, OPTION_CHOICE, "self|total", "The order of the rows. Default self."},
    {"limit", 0, OPTION_NUMBER, "N", "Only the first N rows.", 1},
    JSON_OPTION,
    {0},
};

static struct error *show_report(struct invocation *invocation, const struct subject *subject,
                                 const struct output *output)
{
    enum breakdown_key key = (enum breakdown_key)option_number(invocation, "by", BY_FUNCTION);
    AUTO(breakdown_deinit) struct breakdown breakdown = {0};
    TRY(breakdown_compute(subject->recording, subject->filter, key, subject->progress, &breakdown));
    if (option_number(invocation, "sort", SORT_SELF) == SORT_TOTAL)
        breakdown_sort_by_total(&breakdown);
    report_print(output, subject, &breakdown, option_number(invocation, "limit", SIZE_MAX));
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
        "are merged.",
    .groups = {{"Options", options}, FILTER_OPTIONS},
    .examples = {{"footfall report --limit 20", "The twenty hottest functions."},
                 {"footfall report --by line --focus '^parse'", "Hot lines under the parser."},
                 {"footfall report --by thread", "After --wall: each thread's time by state."}},
    .shows_caveats = true,
    .run = run_report,
};
REGISTRY_ADD(command, report_command);
