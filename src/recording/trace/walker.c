/* The builder's walkers: from the pieces that one thread runs to its raw log. */
#include "recording/trace/trace_builder_private.h"

#include "base/memory.h"
#include "recording/trace/stamp.h"

enum {
    LOG_SIZE = 16 << 10, /* words */
    LOG_SLACK = 16,
    OTHER_STACK_DISTANCE = 2048
};

struct trace_walker {
    struct walker_log log; /* first, for trace_walker_put(); `limit` is NULL unless `is_open` */
    uint32_t *words;
    struct trace_builder *builder;
    struct trace_stream *stream;
    size_t position; /* in builder->walkers */
    uint64_t time;

    bool is_open;    /* there is a last piece */
    bool is_decided; /* whether it was taken */
    uint64_t stack_pointer, interrupted_stack_pointer;
    uint8_t entry; /* enum trace_entry of the next piece */
};

struct trace_walker *trace_walker_open(struct trace_builder *builder, thread_id thread)
{
    struct trace_walker *walker = MEMORY_NEW(struct trace_walker);
    walker->log.next = walker->words = memory_resize(NULL, LOG_SIZE + LOG_SLACK, LOG_WORD_SIZE);
    walker->log.tables = &builder->recording->trace;
    walker->builder = builder;
    walker->stream = trace_stream_open(builder->sink, thread);
    walker->position = builder->walkers.count;
    walker->entry = ENTRY_START;
    vector_push(&builder->walkers, walker);
    return walker;
}

void walker_destroy(struct trace_walker *walker)
{
    free(walker->words);
    free(walker);
}

void walker_flush(struct trace_walker *walker)
{
    size_t size = (size_t)(walker->log.next - walker->words) * LOG_WORD_SIZE;
    if (size)
        trace_stream_write(walker->stream, walker->words, size, walker->time);
    walker->log.next = walker->words;
}

static void append(struct trace_walker *walker, uint64_t number)
{
    *walker->log.next++ = (uint32_t)number;
}

/* Whether a piece's branch was taken, given where the thread went. */
static bool was_taken(const struct piece_shape *shape, uint64_t next)
{
    const struct instruction *last = &shape->instruction;
    if (!trace_kind_branches(last->kind))
        return false;
    return !last->conditional || next != shape->end;
}

static void decide(struct trace_walker *walker, const struct piece_shape *shape, uint64_t next)
{
    if (!walker->is_decided)
        walker->log.taken = was_taken(shape, next);
}

/* Whether a piece, which has just ended, may have unwound the stack or changed to another. */
static bool needs_stack_pointer(const struct trace_walker *walker, const struct piece_shape *shape,
                                uint64_t stack_pointer)
{
    const struct instruction *last = &shape->instruction;
    if (!stack_pointer || !walker->builder->stack_pointers)
        return false;
    if (last->kind == INSTRUCTION_JUMP && last->indirect)
        return stack_pointer > walker->stack_pointer ||
               walker->stack_pointer - stack_pointer > OTHER_STACK_DISTANCE;
    return last->kind == INSTRUCTION_RETURN || last->kind == INSTRUCTION_EXCEPTION_RETURN;
}

/* Where a call leaves its frame: at the return address, or just under a link register's stack. */
static uint32_t slot_of_call(const struct trace_walker *walker, const struct piece_shape *shape,
                             uint64_t stack_pointer)
{
    const struct arch *arch =
        arch_of_isa(walker->builder->recording->trace.blocks.items[shape->block].isa);
    return (uint32_t)stack_pointer - (arch && arch->link_register != ARCH_NO_REGISTER);
}

static void put_loaded_pointer(struct trace_walker *walker, const struct piece_shape *shape,
                               uint64_t stack_pointer)
{
    if (walker->log.taken && needs_stack_pointer(walker, shape, stack_pointer)) {
        append(walker, LOG_STACK);
        append(walker, stack_pointer);
    }
}

/* The last piece's record. */
static void put_record(struct trace_walker *walker, const struct piece_shape *shape, uint32_t next,
                       uint64_t stack_pointer)
{
    bool has_slot = walker->log.taken && walker->builder->stack_pointers &&
                    shape->instruction.kind == INSTRUCTION_CALL;
    put_loaded_pointer(walker, shape, stack_pointer);
    append(walker, log_head(walker_log_route(&walker->log), 1 + has_slot));
    if (has_slot)
        append(walker, slot_of_call(walker, shape, stack_pointer));
    append(walker, next);
    if (walker->log.taken)
        walker->stack_pointer = stack_pointer;
}

static struct trace_place place_in(const struct trace_walker *walker,
                                   const struct piece_shape *shape, uint64_t address)
{
    const struct trace_block *block = &walker->builder->recording->trace.blocks.items[shape->block];
    return (struct trace_place){block->module, address - block->bias, block->bias};
}

/* Where the open piece leads, as far as its code tells; else nowhere. */
static struct trace_place likely_next(const struct trace_walker *walker,
                                      const struct piece_shape *shape)
{
    const struct instruction *last = &shape->instruction;
    bool taken = walker->is_decided ? walker->log.taken : !last->conditional;
    if (!taken || !trace_kind_branches(last->kind))
        return place_in(walker, shape, shape->end);
    bool direct =
        !last->indirect && (last->kind == INSTRUCTION_JUMP || last->kind == INSTRUCTION_CALL);
    return direct ? place_in(walker, shape, last->target) : (struct trace_place){0};
}

static void cut_open_piece(struct trace_walker *walker, uint32_t instructions,
                           const struct trace_place *next, uint64_t stack_pointer)
{
    const struct trace_builder *builder = walker->builder;
    const struct piece_shape shape = builder->shapes.items[walker->log.piece];
    struct trace_place place = next ? *next : likely_next(walker, &shape);
    if (instructions < shape.count) {
        const uint8_t *lengths = trace_block_code(builder->recording, shape.block).lengths;
        place = place_in(walker, &shape, shape.start);
        for (uint32_t i = 0; i < instructions; i++)
            place.address += lengths[i];
    }
    decide(walker, &shape, place.address + place.bias);
    if (instructions >= shape.count)
        put_loaded_pointer(walker, &shape, stack_pointer);
    walker_flush(walker);
    walker->is_open = false;
    walker->log.limit = NULL;
    uint32_t slot = slot_of_call(walker, &shape, stack_pointer);
    trace_stream_cut(walker->stream, walker_log_route(&walker->log), MIN(instructions, shape.count),
                     stack_pointer ? &slot : NULL, place);
}

void trace_walker_cut(struct trace_walker *walker, uint32_t instructions,
                      const struct trace_place *next, uint64_t stack_pointer)
{
    bool needs_place = !walker->is_open || walker->entry;
    if (walker->is_open)
        cut_open_piece(walker, instructions, walker->entry ? NULL : next, stack_pointer);
    if (walker->entry) { /* no piece came of it, but it still acts on the call stack */
        trace_stream_enter(walker->stream,
                           &(struct trace_arrival){walker->entry, 0, walker->time, stack_pointer,
                                                   walker->interrupted_stack_pointer});
        walker->entry = ENTRY_NONE;
    }
    if (next && needs_place)
        trace_stream_cut(walker->stream, 0, 0, NULL, *next);
    walker->interrupted_stack_pointer = stack_pointer;
}

void trace_walker_enter(struct trace_walker *walker, enum trace_entry entry)
{
    if (entry != ENTRY_KERNEL || !walker->entry)
        walker->entry = (uint8_t)entry;
    walker->log.limit = NULL;
}

void trace_walker_end_system_call(struct trace_walker *walker, uint32_t number, int64_t result,
                                  uint64_t duration)
{
    if (!walker->is_open)
        return;
    cut_open_piece(walker, WALKER_WHOLE_PIECE, NULL, 0);
    struct system_call_stamp stamp = {stamp_head(STAMP_SYSTEM_CALL, number, sizeof(stamp)),
                                      walker->time, 0, duration, (uint64_t)result};
    trace_stream_write(walker->stream, &stamp, sizeof(stamp), walker->time);
}

static void begin_piece(struct trace_walker *walker, uint32_t piece, uint64_t stack_pointer)
{
    const struct piece_shape *shapes = walker->builder->shapes.items;
    if (walker->is_open && !walker->entry) {
        const struct piece_shape *last = &shapes[walker->log.piece];
        decide(walker, last, shapes[piece].start);
        put_record(walker, last, piece, stack_pointer);
    } else {
        if (walker->is_open)
            cut_open_piece(walker, WALKER_WHOLE_PIECE, NULL, 0);
        trace_stream_enter(walker->stream, &(struct trace_arrival){
                                               walker->entry, piece, walker->time, stack_pointer,
                                               walker->interrupted_stack_pointer});
        walker->stack_pointer = stack_pointer;
    }
    walker->log.piece = piece;
    walker->log.taken = false;
    walker->entry = ENTRY_NONE;
    walker->is_open = true;
    walker->is_decided = false;
    walker->log.limit = NULL;
    if (walker->log.next >= walker->words + LOG_SIZE)
        walker_flush(walker);
}

void trace_walker_put_slowly(struct trace_walker *walker, uint32_t piece, bool taken)
{
    begin_piece(walker, piece, 0);
    walker->log.taken = taken;
    walker->is_decided = true;
    walker->log.limit = walker->builder->stack_pointers ? NULL : walker->words + LOG_SIZE;
}

static enum trace_entry entry_between(const struct piece_shape *last,
                                      const struct piece_shape *next, bool has_code)
{
    const struct instruction *instruction = &last->instruction;
    if (instruction->kind == INSTRUCTION_SYSTEM_CALL)
        return next->start == last->end ? ENTRY_KERNEL : ENTRY_HANDLER;
    if (!has_code || next->start == last->end)
        return ENTRY_NONE;
    bool can_go_there = trace_kind_branches(instruction->kind) &&
                        (instruction->indirect || instruction->kind == INSTRUCTION_RETURN ||
                         instruction->kind == INSTRUCTION_EXCEPTION_RETURN ||
                         (instruction->target & ~UINT64_C(1)) == (next->start & ~UINT64_C(1)));
    return can_go_there ? ENTRY_NONE : ENTRY_HANDLER;
}

void trace_walker_run_at(struct trace_walker *walker, uint32_t piece, uint64_t stack_pointer)
{
    const struct trace_builder *builder = walker->builder;
    if (walker->is_open && !walker->entry) {
        const struct piece_shape *last = &builder->shapes.items[walker->log.piece];
        walker->entry = entry_between(last, &builder->shapes.items[piece],
                                      builder->recording->trace.blocks.items[last->block].code);
    }
    begin_piece(walker, piece, stack_pointer);
}

void trace_walker_run(struct trace_walker *walker, uint32_t piece)
{
    trace_walker_run_at(walker, piece, 0);
}

void trace_walker_step(struct trace_walker *walker, const struct piece_code *code,
                       uint64_t stack_pointer)
{
    struct piece_code one = *code;
    one.count = 1;
    trace_walker_run_at(walker, trace_builder_piece(walker->builder, &one), stack_pointer);
}

void trace_walker_mark_taken(struct trace_walker *walker)
{
    if (walker->is_open)
        walker->log.taken = walker->is_decided = true;
}

void trace_walker_branch(struct trace_walker *walker, const struct trace_place *from,
                         struct trace_place to)
{
    if (from && walker->entry)
        walker->entry = ENTRY_GAP;
    if (from)
        trace_walker_put(walker, builder_record_end(walker->builder, *from, INSTRUCTION_JUMP),
                         true);
    else
        trace_walker_enter(walker, ENTRY_KERNEL);
    trace_walker_put(walker, builder_record_end(walker->builder, to, INSTRUCTION_PLAIN), false);
}

struct trace_stream *trace_walker_stream(struct trace_walker *walker)
{
    walker_flush(walker);
    return walker->stream;
}

void trace_walker_set_time(struct trace_walker *walker, uint64_t time)
{
    /* A write stamps what comes after it. */
    bool is_due = time / (1 << 20) != walker->time / (1 << 20);
    walker->time = time;
    if (is_due)
        walker_flush(walker);
}

void trace_walker_close(struct trace_walker *walker)
{
    struct trace_builder *builder = walker->builder;
    trace_walker_cut(walker, WALKER_WHOLE_PIECE, NULL, 0);
    trace_stream_close(walker->stream, walker->time);
    struct trace_walker *last = *vector_last(&builder->walkers);
    builder->walkers.items[last->position = walker->position] = last;
    builder->walkers.count--;
    walker_destroy(walker);
}
