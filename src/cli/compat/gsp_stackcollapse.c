/* gsp-stackcollapse: folded stacks, in order of time, from what gsp-syms wrote. */
#include "analysis/name_stacks.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/compat/gsp_files.h"
#include "formats/gsp_trace.h"
#include "recording/model/recording.h"
#include <inttypes.h>

#define UNNAMED "[unknown]"

/* A function's number is that of its name among the strings of `names`. */
static struct named_place parse_line(char *text, struct recording *names)
{
    uint64_t offset = 0;
    char *suffix = strrchr(text, '(');
    const char *digits = suffix && text_starts_with(suffix, "(+0x") ? suffix + strlen("(+0x") : "";
    if (suffix != text && lines_take_number(&digits, 16, &offset) && !strcmp(digits, ")"))
        *suffix = '\0';
    else
        offset = 0;
    if (text_starts_with(text, "0x") && gsp_parse_address(text, &offset))
        return (struct named_place){recording_intern_string(names, UNNAMED), (uint32_t)offset | 1};
    for (char *separator = text; (separator = strchr(separator, ';'));)
        *separator = ':';
    return (struct named_place){recording_intern_string(names, text),
                                (uint32_t)MIN(offset, UINT32_MAX)};
}

static void print_stack(const struct name_stacks *stacks, const struct recording *names,
                        uint64_t count)
{
    vector_for_each(frame, &stacks->frames) {
        if (frame != stacks->frames.items)
            putchar(';');
        text_print_visible(stdout, recording_string(names, frame->function));
    }
    if (count)
        printf(" %" PRIu64 "\n", count);
}

static void collapse(const struct gsp_input *input)
{
    AUTO(recording_cleanup) struct recording *names = recording_create();
    AUTO(name_stacks_deinit) struct name_stacks stacks = {0};
    AUTO(lines_deinit) struct lines first = lines_over(input->text, input->size);
    while (lines_next_content(&first))
        name_stacks_learn(&stacks, parse_line(first.text, names));

    AUTO(lines_deinit) struct lines second = lines_over(input->text, input->size);
    uint64_t count = 0;
    for (; lines_next_content(&second); count++) {
        struct named_place place = parse_line(second.text, names);
        const char *name = recording_string(names, place.function);
        bool adds = false;
        size_t kept = name_stacks_judge(&stacks, place,
                                        strstr(name, ".cold") || !strcmp(name, UNNAMED), &adds);
        if (adds || kept != stacks.frames.count) {
            print_stack(&stacks, names, count);
            count = 0;
        }
        name_stacks_apply(&stacks, place, kept, adds);
    }
    print_stack(&stacks, names, count);
}

static struct error *run_gsp_stackcollapse(struct invocation *invocation)
{
    if (invocation->operand_count > 1)
        return error_usage("give one file, or none for standard input");
    AUTO(gsp_input_close) struct gsp_input input;
    TRY(gsp_input_open(&input, invocation->operands[0] ?: "-", invocation->progress));
    collapse(&input);
    return NULL;
}

static const struct command gsp_stackcollapse_command = {
    .name = "gsp-stackcollapse",
    .alias = "gsp-stackcollapse.pl",
    .section = SECTION_REPLACED,
    .summary = "Fold what gsp-syms wrote into stacks",
    .usage = "[FILE]",
    .description = "Reads standard input by default. Names alone cannot always tell a call from a "
                   "jump: `footfall export -f folded --image ELF TRACE` decodes the instructions, "
                   "and is exact.",
    .examples = {{"gsp-stackcollapse <os.trace.syms >os.folded", "For a flame graph."}},
    .run = run_gsp_stackcollapse,
};
REGISTRY_ADD(command, gsp_stackcollapse_command);
