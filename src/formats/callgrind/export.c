/* Callgrind's format, for callgrind_annotate and KCachegrind. */
#include "analysis/function_names.h"
#include "base/text.h"
#include "formats/callgrind/costs.h"
#include "formats/exporter.h"
#include <inttypes.h>
#include <string.h>

/* Each kind of name is numbered apart, and spelled out only the first time. */
enum name_kind {
    NAME_MODULE,
    NAME_FILE,
    NAME_FUNCTION
};

struct callgrind_writer {
    FILE *output;
    struct recording *recording;
    struct map spelled;
};

static void put_name(struct callgrind_writer *writer, const char *key, enum name_kind kind,
                     uint32_t id)
{
    /* KCachegrind takes a number for one function, so namesakes in two modules need two. */
    string_id name =
        kind == NAME_FUNCTION
            ? recording_intern_string(writer->recording, function_name(writer->recording, id))
            : id;
    fprintf(writer->output, "%s=(%" PRIu64 ")", key, (uint64_t)id + 1);
    if (!map_at(&writer->spelled, map_key(kind, id))->value++) {
        putc(' ', writer->output);
        text_print_visible(writer->output,
                           name ? recording_string(writer->recording, name) : "???");
    }
    putc('\n', writer->output);
}

static void put_function(struct callgrind_writer *writer, function_id id, bool as_callee)
{
    const struct function *function = &writer->recording->functions.items[id];
    put_name(writer, as_callee ? "cob" : "ob", NAME_MODULE,
             writer->recording->modules.items[function->module].path);
    put_name(writer, as_callee ? "cfi" : "fl", NAME_FILE, function->file);
    put_name(writer, as_callee ? "cfn" : "fn", NAME_FUNCTION, id);
}

static void put_header(const struct callgrind_writer *writer, uint64_t total)
{
    const struct recording *recording = writer->recording;
    const char *unit = recording_unit(recording);
    FILE *output = writer->output;
    fputs("# callgrind format\nversion: 1\ncreator: footfall " FOOTFALL_VERSION "\ncmd: ", output);
    text_print_visible(output, recording_string(recording, recording->info.target));
    if (recording->info.mode != MODE_TRACE)
        fprintf(output,
                "\ndesc: Calls: not counted; their numbers are of the stacks that hold them");
    fputs("\npositions: instr line\nevents: ", output);
    bool is_word = *unit && !unit[strspn(unit, "abcdefghijklmnopqrstuvwxyz_")];
    fputs(strcmp(unit, "instructions") == 0 ? "Ir" : (is_word ? unit : "events"), output);
    fprintf(output, "\nsummary: %" PRIu64 "\n", total);
}

static struct error *write_callgrind(const struct export_request *request)
{
    AUTO(costs_deinit) struct costs costs = {0};
    TRY(costs_collect(request->subject, &costs));
    struct recording *recording = request->subject->recording;
    struct callgrind_writer writer = {request->output, recording};
    put_header(&writer, costs.total);
    function_id function = 0;
    string_id file = 0;
    vector_for_each(line, &costs.lines) {
        if (line->function != function) {
            function = line->function;
            file = recording->functions.items[function].file;
            putc('\n', writer.output);
            put_function(&writer, function, false);
        }
        if (line->file != file) {
            file = line->file;
            put_name(&writer, "fi", NAME_FILE, file);
        }
        if (line->callee) {
            const struct function *callee = &recording->functions.items[line->callee];
            put_function(&writer, line->callee, true);
            fprintf(writer.output, "calls=%" PRIu64 " 0x%" PRIx64 " %u\n", line->calls,
                    callee->address, callee->line);
        }
        fprintf(writer.output, "0x%" PRIx64 " %u %" PRIu64 "\n", line->address, line->line,
                line->count);
    }
    fprintf(writer.output, "\ntotals: %" PRIu64 "\n", costs.total);
    map_deinit(&writer.spelled);
    return NULL;
}

static const struct exporter callgrind_exporter = {
    .name = "callgrind",
    .description = "for callgrind_annotate and KCachegrind",
    .suffixes = {".callgrind", "callgrind.out"},
    .write = write_callgrind,
};
REGISTRY_ADD(exporter, callgrind_exporter);
