#include "analysis/inputs.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"
#include "cli/viewing.h"
#include "formats/clean_text.h"
#include "formats/lines.h"
#include "formats/open.h"
#include "recording/file/reader.h"
#include "recording/file/writer.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include "recording/naming/naming.h"
#include <inttypes.h>
#include <string.h>

enum {
    ADDRESS_LIST_LIMIT = 1 << 30
};

static const struct option_spec options[] = {
    {"symbols", 0, OPTION_PATH, "DIR", "Look for binaries and debug files anywhere under here."},
    {"image", 0, OPTION_PATH, "ELF[@ADDRESS]", "Use this binary or debug file."},
    {"output", 'o', OPTION_PATH, "FILE", "Write a new recording, and leave FILE as it is."},
    {"addresses", 0, OPTION_PATH, "LIST",
     "Name these addresses of the --image instead: hexadecimal, one a line; - is standard input."},
    {"mangled", 0, OPTION_FLAG, NULL, "With --addresses, do not demangle."},
    {0},
};

static struct error *read_addresses(const char *path, u64_vector *addresses)
{
    AUTO(buffer_deinit) struct buffer raw = {0};
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    TRY(name == path ? file_read(path, ADDRESS_LIST_LIMIT, &raw)
                     : file_read_descriptor(STDIN_FILENO, name, ADDRESS_LIST_LIMIT, &raw));
    const uint8_t *text = raw.bytes;
    size_t size = raw.size;
    TRY(error_wrap(clean_text(&text, &size, &cleaned), "%s is not a list of addresses", name));
    AUTO(lines_deinit) struct lines lines = lines_over(text, size);
    while (lines_next_content(&lines)) {
        const char *digits = lines_skip_spaces(lines.text);
        digits += strncasecmp(digits, "0x", 2) == 0 ? 2 : 0;
        if (!lines_take_number(&digits, 16, vector_push(addresses, 0)) || *digits)
            return error_wrap(lines_expected(&lines, "an address"), "cannot read %s", name);
    }
    return NULL;
}

/* Turns frames into rows of text. Many rows share a name or a path, so each is made safe once. */
struct row_printer {
    const struct recording *recording;
    bool mangled;
    struct buffer texts, row;
    u64_vector offsets; /* by string id: where in `texts` it is, plus one */
};

static void row_printer_deinit(struct row_printer *printer)
{
    buffer_deinit(&printer->texts);
    buffer_deinit(&printer->row);
    vector_deinit(&printer->offsets);
}

static void append_field(struct row_printer *printer, string_id id)
{
    if (id >= printer->offsets.count)
        vector_resize(&printer->offsets, printer->recording->strings.count);
    if (!printer->offsets.items[id]) {
        printer->offsets.items[id] = printer->texts.size + 1;
        buffer_append_byte(&printer->texts, '\t');
        text_append_visible(&printer->texts, id ? recording_string(printer->recording, id) : "?");
        buffer_append_byte(&printer->texts, 0);
    }
    buffer_append_string(&printer->row,
                         (char *)printer->texts.bytes + printer->offsets.items[id] - 1);
}

static void print_frames(struct row_printer *printer, FILE *output, uint64_t address,
                         frame_id innermost)
{
    const struct recording *recording = printer->recording;
    printer->row.size = 0;
    buffer_printf(&printer->row, "0x%" PRIx64, address);
    size_t address_size = printer->row.size;
    for (frame_id id = innermost; id; id = recording->frames.items[id].inlined_into) {
        const struct frame *frame = &recording->frames.items[id];
        const struct function *function = lookup_function(recording, id);
        printer->row.size = address_size;
        append_field(printer, printer->mangled && function->linkage_name ? function->linkage_name
                                                                         : function->name);
        append_field(printer, frame->file);
        buffer_printf(&printer->row,
                      frame->inlined_into ? ":%" PRIu32 "\tinlined\n" : ":%" PRIu32 "\n",
                      frame->line);
        fwrite_unlocked(printer->row.bytes, 1, printer->row.size, output);
    }
}

static struct error *name_addresses(struct invocation *invocation, struct binaries *binaries)
{
    const string_vector *images = &binaries_options(binaries)->images;
    if (images->count != 1 || invocation->operand_count || option_given(invocation, "output"))
        return error_usage("--addresses takes one --image, and neither a recording nor --output");
    struct image image;
    TRY(binaries_open_image(binaries, images->items[0], &image));
    AUTO(vector_deinit) u64_vector addresses = {0};
    TRY(read_addresses(option_text(invocation, "addresses", ""), &addresses));

    AUTO(recording_cleanup) struct recording *recording = recording_create();
    module_id module = module_of_binary(recording, image.binary, binary_info(image.binary)->path);
    vector_for_each(address, &addresses)
        recording_intern_location(recording, module, *address - image.bias, LOCATION_EXACT);
    naming_add_spans(recording, binaries, invocation->progress);
    vector_for_each(note, &recording->notes)
        progress_notice(invocation->progress, "%s", recording_string(recording, note->text));

    struct output output;
    viewing_begin_output(invocation, &output);
    output_begin(&output);
    AUTO(row_printer_deinit)
    struct row_printer printer = {.recording = recording,
                                  .mangled = option_given(invocation, "mangled")};
    vector_for_each(address, &addresses)
        print_frames(&printer, output.file, *address,
                     lookup_address(recording, module, *address - image.bias));
    return viewing_end_output(&output);
}

static void print_outcomes(FILE *output, const struct recording *recording,
                           const naming_outcome_vector *outcomes)
{
    fprintf(output, "%10s  %19s  %19s  %s\n", "addresses", "with a symbol", "with a line",
            "module");
    vector_for_each(outcome, outcomes) {
        fprintf(
            output, "%10s  %7s -> %-8s  %7s -> %-8s  ", text_count(outcome->after.addresses).text,
            text_count(outcome->before.with_symbol).text,
            text_count(outcome->after.with_symbol).text, text_count(outcome->before.with_line).text,
            text_count(outcome->after.with_line).text);
        text_print_visible(output, lookup_module_path(recording, outcome->module));
        fputc('\n', output);
    }
}

/* Rewriting any other file would lose its format, or what follows the place where it is cut. */
static bool can_rewrite(const char *path, const struct recording *recording)
{
    uint8_t start[64];
    AUTO_CLOSE int descriptor = strcmp(path, "-") == 0 ? -1 : file_open_regular(path);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, start, sizeof(start));
    return size > 0 && reader_recognises(start, (size_t)size) && recording->finished;
}

static struct error *name_recording(struct invocation *invocation, struct binaries *binaries)
{
    if (invocation->operand_count > 1)
        return error_usage("symbolize takes one recording");
    const char *path = invocation->operand_count ? invocation->operands[0] : DEFAULT_RECORDING;
    const char *destination = option_text(invocation, "output", path);
    struct open_options open_options = {.images = &binaries_options(binaries)->images,
                                        .binaries = binaries,
                                        .progress = invocation->progress};
    AUTO(recording_cleanup) struct recording *recording = NULL;
    TRY(formats_open(path, &open_options, &recording));
    if (!option_given(invocation, "output") && !can_rewrite(path, recording))
        return error_remedy(error_usage("%s is not a finished recording of footfall's own, so it "
                                        "is not overwritten",
                                        path),
                            "name a new file with -o");
    TRY(inputs_check_output(recording, destination));
    AUTO(vector_deinit) naming_outcome_vector outcomes = {0};
    naming_improve(recording, binaries, invocation->progress, &outcomes);
    recording->info.flags |= RECORDING_NAMED;
    TRY(writer_save(recording, destination));

    vector_for_each(note, &recording->notes)
        if (text_starts_with(recording_string(recording, note->text), NAMING_FAILURE_PREFIX))
            progress_notice(invocation->progress, "%s", recording_string(recording, note->text));
    struct output output;
    viewing_begin_output(invocation, &output);
    output_begin(&output);
    print_outcomes(output.file, recording, &outcomes);
    return viewing_end_output(&output);
}

static struct error *run_with(struct invocation *invocation, struct binaries *binaries)
{
    TRY(binaries_check_options(binaries));
    return (option_given(invocation, "addresses") ? name_addresses : name_recording)(invocation,
                                                                                     binaries);
}

static struct error *run_symbolize(struct invocation *invocation)
{
    struct binaries_options sources = {.progress = invocation->progress};
    option_all(invocation, "symbols", &sources.symbol_directories);
    option_all(invocation, "image", &sources.images);
    struct binaries *binaries = binaries_create(&sources);
    struct error *error = run_with(invocation, binaries);
    binaries_destroy(binaries);
    vector_deinit(&sources.symbol_directories);
    vector_deinit(&sources.images);
    return error;
}

static const struct command symbolize_command = {
    .name = "symbolize",
    .section = SECTION_OTHER,
    .summary = "Add names to a recording, from debug files that were not at hand",
    .usage = "[OPTION...] [FILE]",
    .description =
        "Looks again for the binaries and debug files of a recording, and stores the names, lines "
        "and inlined frames that they give. A file is used only if its build id is the one that "
        "was recorded, and a module keeps its names unless the new ones are better. The servers "
        "in DEBUGINFOD_URLS are asked if that is set.",
    .groups = {{"Options", options}},
    .examples = {{"footfall symbolize server.rec --symbols build/",
                  "Name what was recorded from stripped binaries."},
                 {"footfall symbolize perf.data -o named.rec",
                  "Keep perf's samples with their names, to read them elsewhere."},
                 {"echo 0x1a2b | footfall symbolize --image app --addresses -",
                  "Show the function, line and inlined calls at an address."}},
    .run = run_symbolize,
};
REGISTRY_ADD(command, symbolize_command);
