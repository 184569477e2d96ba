/* tpann: a disassembly in the manner of objdump -d, each instruction behind its samples. */
#include "analysis/source/annotation.h"
#include "base/text.h"
#include "cli/compat/tprof_input.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    BYTES_PER_ROW = 7,
    COUNT_WIDTH = 10
};

static int compare_places(const void *first, const void *second, void *context)
{
    const struct function *functions = ((const struct recording *)context)->functions.items;
    const struct function *a = &functions[*(const function_id *)first];
    const struct function *b = &functions[*(const function_id *)second];
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static void print_instruction(const struct annotated_instruction *instruction)
{
    for (size_t first = 0; first < instruction->length || !first; first += BYTES_PER_ROW) {
        if (first)
            printf("%*s", COUNT_WIDTH, "");
        else
            printf("%8" PRIu64 "  ", instruction->count);
        printf("%8" PRIx64 ":\t", instruction->address + first);
        size_t end = MIN(first + BYTES_PER_ROW, instruction->length);
        for (size_t i = first; i < end; i++)
            printf("%02x ", instruction->bytes[i]);
        if (!first) {
            printf("%*s\t", 3 * (BYTES_PER_ROW - (int)end), "");
            text_print_visible(stdout, instruction->text);
        }
        if (!first && instruction->target) {
            fputs(" <", stdout);
            text_print_visible(stdout, instruction->target);
            putchar('>');
        }
        putchar('\n');
    }
}

static void print_function(const struct recording *recording, const struct annotation *annotation,
                           module_id *previous)
{
    const struct function *function = &recording->functions.items[annotation->function];
    if (function->module != *previous) {
        printf("\n%*sDisassembly of ", COUNT_WIDTH, "");
        text_print_visible(stdout, lookup_module_path(recording, function->module));
        puts(":");
        *previous = function->module;
    }
    printf("\n%*s%0*" PRIx64 " <", COUNT_WIDTH, "", 2 * recording->info.word_size,
           annotation->instructions.items[0].address);
    text_print_visible(stdout, recording_string(recording, function->name));
    puts(">:");
    vector_for_each(instruction, &annotation->instructions)
        print_instruction(instruction);
}

static struct error *run_tpann(struct invocation *invocation)
{
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(tprof_input_open(invocation, &opened));
    viewing_tell_caveats(&opened.subject);
    struct recording *recording = opened.subject.recording;
    struct annotator *annotator;
    TRY(annotator_create(&opened.subject, &annotator));
    AUTO(vector_deinit) u32_vector functions = {0};
    annotator_rank(annotator, 0, &functions);
    if (functions.count)
        qsort_r(functions.items, functions.count, sizeof(function_id), compare_places, recording);
    module_id module = 0;
    module_id warned = 0;
    vector_for_each(function, &functions) {
        AUTO(annotation_deinit) struct annotation annotation;
        annotator_annotate(annotator, *function, &annotation);
        if (!annotation.count || !annotation.instructions.count)
            continue;
        print_function(recording, &annotation, &module);
        if (annotation.problem && warned != module) {
            progress_notice(invocation->progress, "%s", annotation.problem);
            warned = module;
        }
    }
    annotator_destroy(annotator);
    return NULL;
}

static const struct command tpann_command = {
    .name = "tpann",
    .alias = "tpann.sh",
    .section = SECTION_REPLACED,
    .summary = "Disassemble, with tprof's samples on each instruction",
    .usage = "[-k ELF] <FILE",
    .description =
        "Reads what tprof wrote, or a footfall recording, and disassembles each function "
        "that has samples. The kernel's code comes from /proc/kcore, or from -k.",
    .groups = {{"Options", tprof_input_options}},
    .examples = {{"sudo tpann <tprof.out | less", "The running kernel's busy functions."},
                 {"tpann -k vmlinux <tprof.out", "The same, on another machine."}},
    .run = run_tpann,
};
REGISTRY_ADD(command, tpann_command);
