/* gsp's traces: the address of each instruction, in hexadecimal, one a line. */
#include "formats/gsp_trace.h"
#include "formats/importer.h"
#include "recording/remote/flow.h"

enum {
    DIGITS = 16,
    RECOGNISED_LINES = 8,
    ADVANCE_INTERVAL = 1 << 16
};

struct gsp_import {
    struct images images;
    struct tracker *tracker;
    struct flow *flow;
    struct map blocks; /* address -> the flow's block */
};

static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    size_t count = 0;
    /* The last line may have been cut short, unless it is the only one. */
    for (uint64_t address = 0; count < RECOGNISED_LINES && lines_next_content(&lines) &&
                               (lines.next != lines.end || !count);
         count++)
        if (strlen(lines.text) != DIGITS || !gsp_parse_address(lines.text, &address))
            return 0;
    return count ? 60 : 0;
}

static uint32_t block_at(struct gsp_import *import, uint64_t address)
{
    uint32_t block = (uint32_t)map_value(&import->blocks, address);
    if (block)
        return block;
    const struct images *images = &import->images;
    struct instruction instruction = {0};
    struct piece_code code = {
        .place = images_locate(images, address),
        .isa = images_isa_at(images, address) ?: images->arch->isa,
        .lengths = &instruction.length,
        .count = 1,
    };
    code.bytes = images_code_at(images, address, &code.size);
    bool decoded = arch_of_isa(code.isa)->decode(code.bytes, code.size, address, &instruction);
    code.bytes = decoded ? code.bytes : NULL;
    code.lengths = decoded ? code.lengths : NULL;
    code.size = decoded ? instruction.length : 0;
    block = flow_block(import->flow, &code);
    map_add(&import->blocks, address)->value = block;
    return block;
}

static struct error *read_addresses(struct gsp_import *import, const struct import_request *request,
                                    struct flow_thread *thread)
{
    AUTO(lines_deinit) struct lines lines = lines_over(request->bytes, request->size);
    while (lines_next_content(&lines)) {
        uint64_t address = 0;
        if (!gsp_parse_address(lines.text, &address))
            return lines_expected(&lines, "an address in hexadecimal");
        /* A tracer that was killed leaves part of a line. */
        if (lines.next == lines.end && request->bytes[request->size - 1] != '\n' &&
            strlen(lines.text) < DIGITS)
            break;
        flow_begin(thread, block_at(import, address));
        if (lines.number % ADVANCE_INTERVAL)
            continue;
        flow_advance(thread);
        TRY(flow_tick(import->flow));
        progress_update(request->progress, "reading the trace",
                        (uint64_t)(lines.next - request->bytes), request->size);
    }
    return NULL;
}

static struct error *import_trace(struct gsp_import *import, const struct import_request *request,
                                  struct recording *recording)
{
    struct images *images = &import->images;
    if (!request->images || !request->images->count)
        return error_remedy(error_create("a gsp trace holds only addresses"),
                            "name the program that was traced with --image ELF");
    TRY(images_open(images, request->binaries, request->images));
    recording->info.mode = MODE_TRACE;
    recording->info.flags |= RECORDING_NO_TIMES;
    import->tracker = tracker_create(recording, request->binaries, false);
    struct tracked_thread *cpu = images_attach(images, recording, import->tracker, 0, 1);
    TRY(images_place_rest(images, false, 0));

    import->flow =
        flow_create(recording, &(struct flow_options){.images = images, .stepped = true});
    struct flow_thread *thread = flow_open_thread(import->flow, cpu, 0);
    struct error *error = read_addresses(import, request, thread);
    flow_close_thread(thread, WALKER_WHOLE_PIECE);
    return error_first(error, flow_finish(import->flow));
}

static struct error *read_trace(const struct import_request *request, struct recording *recording)
{
    struct gsp_import import = {0};
    struct error *error = import_trace(&import, request, recording);
    flow_destroy(import.flow);
    if (import.tracker)
        tracker_destroy(import.tracker);
    images_deinit(&import.images);
    map_deinit(&import.blocks);
    return error;
}

static const struct importer gsp_importer = {"gsp", true, recognise, read_trace};
REGISTRY_ADD(importer, gsp_importer);
