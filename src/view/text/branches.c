#include "view/text/branches.h"

#include "analysis/function_names.h"
#include "analysis/trace/owner.h"
#include "analysis/trace/replay.h"
#include "base/memory.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    NAME_WIDTH = 32,
    ADDRESS_WIDTH = 18,
    REMEMBERED_LIMIT = 1 << 20, /* a longer --tail is found by replaying twice */
};

struct branch {
    thread_id thread;
    block_id from, to; /* no `from` is the kernel */
};

struct printer {
    const struct subject *subject;
    const struct branches_options *options;
    struct buffer text;
    struct label *threads, *sources, *targets;
    struct map shifts;
    struct line_buffer lines;

    uint64_t count;                   /* of branches so far */
    uint64_t skip;                    /* this many are not printed */
    VECTOR(struct branch) remembered; /* a ring of the last few of those */
    size_t remembered_limit, oldest;
};

static void append_symbol(struct buffer *text, struct recording *recording,
                          struct trace_place place, bool whole)
{
    struct owner owner = owner_of_address(recording, place.module, place.address);
    if (!owner.is_vague || place.module)
        buffer_append_string(text, whole ? lookup_function_name(recording, owner.copy)
                                         : function_copy_label(recording, owner.copy));
    if (!owner.is_vague)
        buffer_printf(text, "%c0x%" PRIx64, owner.offset < 0 ? '-' : '+',
                      (uint64_t)llabs(owner.offset));
}

static void append_place(struct printer *printer, struct trace_place place)
{
    struct recording *recording = printer->subject->recording;
    unsigned columns = printer->options->columns;
    struct buffer *text = &printer->text;
    AUTO(buffer_deinit) struct buffer value = {0};
    if (columns & COLUMN_ADDRESS)
        buffer_printf(text, "0x%016" PRIx64 " ", place.address + place.bias);
    if (columns & COLUMN_SYMBOL) {
        append_symbol(&value, recording, place, printer->options->like_bts);
        if (!value.size && !printer->options->like_bts)
            buffer_printf(&value, "0x%" PRIx64, place.address);
        path_append_column(text, buffer_string(&value), NAME_WIDTH);
    }
    if (columns & COLUMN_FILE)
        path_append_column(text, lookup_module_path(recording, place.module), NAME_WIDTH);
    if (columns & COLUMN_LINE) {
        value.size = 0;
        path_append_line(&value, recording, place);
        path_append_column(text, buffer_string(&value), NAME_WIDTH);
    }
}

/* For the kernel, and for a target that is not known. */
static void append_no_place(struct printer *printer, const char *name)
{
    for (unsigned column = COLUMN_ADDRESS; column <= COLUMN_LINE; column <<= 1)
        if (printer->options->columns & column)
            path_append_column(&printer->text, name,
                               column == COLUMN_ADDRESS ? ADDRESS_WIDTH : NAME_WIDTH);
}

static struct label make_label(struct printer *printer, block_id id, bool is_source)
{
    const struct recording *recording = printer->subject->recording;
    const struct trace_block *block = &recording->trace.blocks.items[id];
    struct trace_place place = {block->module, block->address, block->bias};
    size_t start = printer->text.size;
    if (is_source)
        place.address = trace_block_last_address(recording, id);
    if (id)
        append_place(printer, place);
    else
        append_no_place(printer, is_source ? "[kernel]" : "");
    while (!is_source && !printer->options->like_bts && printer->text.size > start &&
           printer->text.bytes[printer->text.size - 1] == ' ')
        printer->text.size--;
    buffer_append_string(&printer->text, is_source ? "=> " : "\n");
    return label_since(&printer->text, start);
}

static bool print_branch(struct printer *printer, struct branch branch)
{
    struct label *thread = &printer->threads[branch.thread];
    struct label *source = &printer->sources[branch.from], *target = &printer->targets[branch.to];
    if (UNLIKELY(!thread->made)) {
        size_t start = printer->text.size;
        path_append_thread(&printer->text, printer->subject->recording, branch.thread,
                           printer->options->columns);
        *thread = label_since(&printer->text, start);
    }
    if (UNLIKELY(!source->made))
        *source = make_label(printer, branch.from, true);
    if (UNLIKELY(!target->made))
        *target = make_label(printer, branch.to, false);
    if (printer->shifts.count) {
        const struct recording *recording = printer->subject->recording;
        path_shift_label(&printer->text, source, strlen("0x"), &printer->shifts, recording,
                         branch.thread, branch.from);
        path_shift_label(&printer->text, target, strlen("0x"), &printer->shifts, recording,
                         branch.thread, branch.to);
    }
    line_buffer_put(&printer->lines, &printer->text, *thread);
    line_buffer_put(&printer->lines, &printer->text, *source);
    line_buffer_put(&printer->lines, &printer->text, *thread);
    line_buffer_put(&printer->lines, &printer->text, *target);
    return line_buffer_pass_on(&printer->lines);
}

static inline bool take_branch(struct printer *printer, struct branch branch)
{
    if (printer->count++ >= printer->skip)
        return print_branch(printer, branch);
    if (printer->remembered.count < printer->remembered_limit) {
        vector_push(&printer->remembered, branch);
    } else if (printer->remembered_limit) {
        printer->remembered.items[printer->oldest++] = branch;
        printer->oldest = printer->oldest == printer->remembered_limit ? 0 : printer->oldest;
    }
    return true;
}

static struct error *replay_branches(struct printer *printer)
{
    const struct subject *subject = printer->subject;
    const struct branches_options *options = printer->options;
    struct replay *replay;
    TRY(replay_open(subject->recording, subject->filter, 0, subject->progress, &replay));
    if (options->has_tail)
        replay_seek_tail(replay, options->tail);
    printer->count = 0;
    bool writable = true;
    for (const struct replay_step *step; writable && (step = replay_next(replay));) {
        if (UNLIKELY(step->entry) && step->entry != ENTRY_GAP && options->kernel)
            writable = take_branch(printer, (struct branch){step->thread, 0, step->block});
        if (step->taken)
            writable = take_branch(printer, (struct branch){step->thread, step->block, step->next});
    }
    return replay_close(replay);
}

static struct error *print_tail(struct printer *printer)
{
    uint64_t tail = printer->options->tail;
    printer->skip = UINT64_MAX;
    printer->remembered_limit = tail <= REMEMBERED_LIMIT ? tail : 0;
    TRY(replay_branches(printer));
    for (size_t i = 0; i < printer->remembered.count; i++)
        print_branch(printer,
                     printer->remembered.items[(printer->oldest + i) % printer->remembered.count]);
    if (tail <= REMEMBERED_LIMIT)
        return NULL;
    printer->skip = printer->count - MIN(tail, printer->count);
    return replay_branches(printer);
}

static void print_header(const struct output *output, unsigned columns)
{
    static const struct {
        unsigned column;
        const char *format, *name;
    } headers[] = {
        {COLUMN_PID, "%5s ", "pid"},
        {COLUMN_COMMAND, "%-12s ", "command"},
        {COLUMN_ADDRESS, "%-18s ", "address"},
        {COLUMN_SYMBOL, "%-32s ", "function+offset"},
        {COLUMN_FILE, "%-32s ", "elf_filepath"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (columns & headers[i].column)
            fprintf(output->file, headers[i].format, headers[i].name);
    putc('\n', output->file);
}

struct error *branches_print(const struct output *output, const struct subject *subject,
                             const struct branches_options *options)
{
    const struct recording *recording = subject->recording;
    TRY(replay_require_path(recording));
    output_begin(output);
    if (options->like_bts)
        print_header(output, options->columns);
    struct printer printer = {
        .subject = subject,
        .options = options,
        .threads = memory_allocate(recording->threads.count, sizeof(struct label)),
        .sources = memory_allocate(recording->trace.blocks.count, sizeof(struct label)),
        .targets = memory_allocate(recording->trace.blocks.count, sizeof(struct label)),
        .shifts = path_index_shifts(recording, options->columns),
        .lines.file = output->file,
    };
    struct error *error = options->has_tail ? print_tail(&printer) : replay_branches(&printer);
    line_buffer_deinit(&printer.lines);
    map_deinit(&printer.shifts);
    buffer_deinit(&printer.text);
    vector_deinit(&printer.remembered);
    free(printer.threads);
    free(printer.sources);
    free(printer.targets);
    return error;
}
