#include "view/text/steps.h"

#include "analysis/trace/owner.h"
#include "analysis/trace/replay.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    LABEL_TEXT_LIMIT = 256 << 20 /* then the labels are made afresh */
};

static void append_instruction(struct buffer *text, struct recording *recording,
                               struct trace_place place, unsigned columns)
{
    if (columns & COLUMN_ADDRESS)
        buffer_printf(text, "%016" PRIx64 " ", place.address + place.bias);
    if (columns & COLUMN_SYMBOL) {
        struct owner owner = owner_of_address(recording, place.module, place.address);
        text_append_visible(text, lookup_function_name(recording, owner.copy));
        if (owner.offset)
            buffer_printf(text, "(%c0x%" PRIx64 ")", owner.offset < 0 ? '-' : '+',
                          (uint64_t)llabs(owner.offset));
        buffer_append_byte(text, ' ');
    }
    if ((columns & COLUMN_LINE) && path_append_line(text, recording, place))
        buffer_append_byte(text, ' ');
    text->bytes[text->size - 1] = '\n';
}

static struct label label_block(struct buffer *text, struct recording *recording, block_id id,
                                unsigned columns)
{
    const struct trace_block *block = &recording->trace.blocks.items[id];
    struct trace_place place = {block->module, block->address, block->bias};
    struct trace_code code = trace_block_code(recording, id);
    size_t start = text->size;
    for (uint32_t i = 0; i < code.count; place.address += code.lengths[i++])
        append_instruction(text, recording, place, columns);
    return label_since(text, start);
}

static void put_with_prefix(struct line_buffer *lines, const struct buffer *text,
                            const struct buffer *prefix, struct label block)
{
    while (block.size) {
        const uint8_t *line = text->bytes + block.start;
        uint32_t size = (uint32_t)((const uint8_t *)memchr(line, '\n', block.size) - line) + 1;
        line_buffer_put(lines, prefix, label_since(prefix, 0));
        line_buffer_put(lines, text, (struct label){block.start, size});
        block.start += size;
        block.size -= size;
    }
}

struct error *steps_print(const struct output *output, const struct subject *subject,
                          unsigned columns)
{
    struct recording *recording = subject->recording;
    struct replay *replay;
    TRY(replay_require_instructions(recording));
    TRY(replay_open(recording, subject->filter, 0, subject->progress, &replay));
    output_begin(output);
    AUTO_FREE struct label *labels =
        memory_allocate(recording->trace.blocks.count, sizeof(*labels));
    AUTO(buffer_deinit) struct buffer text = {0};
    AUTO(buffer_deinit) struct buffer prefix = {0};
    AUTO(line_buffer_deinit) struct line_buffer lines = {.file = output->file};
    AUTO(map_deinit) struct map shifts = path_index_shifts(recording, columns);
    thread_id thread = 0;
    for (const struct replay_step *step;
         line_buffer_pass_on(&lines) && (step = replay_next(replay));) {
        if (UNLIKELY(step->thread != thread)) {
            prefix.size = 0;
            path_append_thread(&prefix, recording, thread = step->thread, columns);
        }
        if (UNLIKELY(text.size > LABEL_TEXT_LIMIT)) {
            memset(labels, 0, recording->trace.blocks.count * sizeof(*labels));
            text.size = 0;
        }
        if (UNLIKELY(!labels[step->block].made))
            labels[step->block] = label_block(&text, recording, step->block, columns);
        if (shifts.count)
            path_shift_label(&text, &labels[step->block], 0, &shifts, recording, thread,
                             step->block);
        if (prefix.size)
            put_with_prefix(&lines, &text, &prefix, labels[step->block]);
        else
            line_buffer_put(&lines, &text, labels[step->block]);
    }
    return replay_close(replay);
}
