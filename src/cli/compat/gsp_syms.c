/* gsp-syms: names each address of a text trace. */
#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include "cli/command.h"
#include "cli/compat/gsp_files.h"
#include "formats/gsp_trace.h"
#include "recording/remote/images.h"
#include <inttypes.h>

enum {
    REMEMBERED_LINE_LIMIT = 1 << 20
};

static const struct option_spec options[] = {
    {"image", 'i', OPTION_PATH, "ELF", "The program; ELF@ADDRESS if it was moved. Repeatable."},
    {"trace", 't', OPTION_PATH, "TRACE", "What gsp-trace wrote."},
    {"output", 'o', OPTION_PATH, "FILE", "Default TRACE.syms."},
    {0},
};

static char *describe(const struct images *images, uint64_t address)
{
    vector_for_each(image, &images->list) {
        const struct symbol *symbol = binary_function_at(image->binary, address - image->bias);
        if (!symbol)
            continue;
        AUTO_FREE char *name = demangle(symbol->name);
        struct buffer line = {0};
        text_append_visible(&line, name);
        if (address - image->bias != symbol->address)
            buffer_printf(&line, "(+0x%" PRIx64 ")", address - image->bias - symbol->address);
        return buffer_take_string(&line);
    }
    return string_format("0x%016" PRIx64, address);
}

static void forget_lines(struct map *remembered)
{
    map_for_each(entry, remembered)
        free(entry->pointer);
    map_deinit(remembered);
    *remembered = (struct map){0};
}

static struct error *print_names(const struct images *images, const struct gsp_input *input,
                                 FILE *output)
{
    AUTO(forget_lines) struct map remembered = {0};
    AUTO(lines_deinit) struct lines lines = lines_over(input->text, input->size);
    while (lines_next_content(&lines) && !ferror(output)) {
        uint64_t address = 0;
        if (!gsp_parse_address(lines.text, &address))
            return lines_expected(&lines, "an address in hexadecimal");
        if (remembered.count == REMEMBERED_LINE_LIMIT)
            forget_lines(&remembered);
        struct map_entry *entry = map_at(&remembered, address);
        entry->pointer = entry->pointer ?: describe(images, address);
        fputs_unlocked(entry->pointer, output);
        putc_unlocked('\n', output);
    }
    return NULL;
}

static struct error *name_trace(struct invocation *invocation, const struct images *images)
{
    const char *trace = option_text(invocation, "trace", NULL);
    AUTO_FREE char *beside =
        strcmp(trace, "-") ? string_format("%s.syms", trace) : string_copy("-");
    AUTO(gsp_input_close) struct gsp_input input;
    TRY(gsp_input_open(&input, trace, invocation->progress));
    AUTO(gsp_output_close) struct gsp_output output = {0};
    TRY(gsp_output_open(&output, option_text(invocation, "output", beside)));
    TRY(error_wrap(print_names(images, &input, output.file), "%s", trace));
    return gsp_output_commit(&output);
}

static struct error *run_gsp_syms(struct invocation *invocation)
{
    if (invocation->operand_count || !option_given(invocation, "image") ||
        !option_given(invocation, "trace"))
        return error_usage("name the program with -i ELF, and its trace with -t TRACE");
    struct binaries_options wanted = {.progress = invocation->progress};
    option_all(invocation, "image", &wanted.images);
    struct binaries *binaries = binaries_create(&wanted);
    struct images images = {0};
    struct error *error =
        images_open(&images, binaries, &wanted.images) ?: name_trace(invocation, &images);
    images_deinit(&images);
    binaries_destroy(binaries);
    vector_deinit(&wanted.images);
    return error;
}

static const struct command gsp_syms_command = {
    .name = "gsp-syms",
    .section = SECTION_REPLACED,
    .summary = "Name the addresses that gsp-trace wrote",
    .usage = "-i ELF -t TRACE [-o FILE]",
    .description = "Writes `name` or `name(+0xOFFSET)` for each line, and the address where there "
                   "is no symbol.",
    .groups = {{"Options", options}},
    .examples = {{"gsp-syms -i os.elf -t os.trace", "Writes os.trace.syms."}},
    .help_exit_code = GSP_HELP_EXIT_CODE,
    .run = run_gsp_syms,
};
REGISTRY_ADD(command, gsp_syms_command);
