#include "base/text.h"
#include "capture/checkup.h"
#include "cli/viewing.h"
#include <string.h>

static int compare_checkups(const void *first, const void *second)
{
    return COMPARE((*(const struct checkup *const *)first)->order,
                   (*(const struct checkup *const *)second)->order);
}

static void print_finding(const struct output *output, const struct finding *finding, int width)
{
    static const char *const words[] = {"ok", "limited", "no"};
    static const enum style styles[] = {STYLE_BETTER, STYLE_WARM, STYLE_WORSE};
    fprintf(output->file, "%s%-8s%s %-*s  ", output_style(output, styles[finding->verdict]),
            words[finding->verdict], output_style(output, STYLE_PLAIN), width, finding->topic);
    text_print_visible(output->file, finding->detail);
    if (finding->remedy) {
        fprintf(output->file, "\n%-8s %-*s  fix: ", "", width, "");
        text_print_visible(output->file, finding->remedy);
    }
    putc('\n', output->file);
}

static struct error *run_doctor(struct invocation *invocation)
{
    if (invocation->operand_count)
        return error_usage("doctor takes no arguments");
    AUTO(vector_deinit) VECTOR(const struct checkup *) checkups = {0};
    registry_for_each(slot, checkup)
        vector_push(&checkups, *slot);
    vector_sort(&checkups, compare_checkups);
    AUTO(finding_vector_deinit) finding_vector findings = {0};
    vector_for_each(checkup, &checkups)
        (*checkup)->run(&findings);

    int width = 0;
    vector_for_each(finding, &findings)
        width = MAX(width, (int)strlen(finding->topic));
    struct output output = {.file = stdout, .colour = output_wants_colour(STDOUT_FILENO)};
    vector_for_each(finding, &findings)
        print_finding(&output, finding, width);
    return NULL;
}

static const struct command doctor_command = {
    .name = "doctor",
    .section = SECTION_OTHER,
    .summary = "What works on this machine, and how to fix what does not",
    .description = "Tries what each way of recording needs, as the user who runs it, and says what "
                   "works and how to fix the rest. It changes nothing.",
    .examples = {{"footfall doctor", "Before the first recording on a new machine."}},
    .run = run_doctor,
};
REGISTRY_ADD(command, doctor_command);
