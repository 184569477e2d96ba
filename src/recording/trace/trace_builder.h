/*
 * The easy way into a sink, for engines and importers that see one block, or one instruction, after
 * another. It makes the tables, works out which branches were taken, and writes the raw log.
 *
 *     builder = trace_builder_create(recording, &options);
 *     walker = trace_walker_open(builder, thread);        one for each thread or CPU
 *     piece = trace_builder_piece(builder, &code);        once for each block; keep the number
 *     trace_walker_run(walker, piece);                    each time that it begins to run
 *     trace_builder_tick(builder) often, then trace_builder_finish(builder)
 *
 * A piece that cannot follow the one before is taken as an entry from the kernel after a system
 * call that came back to the next instruction, and otherwise as the start of a handler.
 */
#pragma once

#include "recording/trace/trace_sink.h"

struct trace_builder;
struct trace_walker;

/* With options->stack_pointers, report pieces with trace_walker_run_at() or trace_walker_step(). */
struct trace_builder *trace_builder_create(struct recording *recording,
                                           const struct trace_sink_options *options);
void trace_builder_destroy(struct trace_builder *builder);

/* As the sink's. Finishing closes the walkers that are open. */
MUST_CHECK struct error *trace_builder_tick(struct trace_builder *builder);
MUST_CHECK struct error *trace_builder_finish(struct trace_builder *builder);

struct piece_code {
    struct trace_place place;
    enum isa isa;
    const uint8_t *bytes; /* NULL if they cannot be had: one instruction of unknown kind */
    size_t size;
    /* Each instruction's length, if the engine knows them. Otherwise they are decoded, up to the
     * first that is not plain, the end of the bytes, or `count` if that is not 0. */
    const uint8_t *lengths;
    uint32_t count;
    bool conditional; /* its last instruction is, whatever its bytes say: Thumb's IT */
};

/* Equal code at the same place gives the same piece. Never 0. */
uint32_t trace_builder_piece(struct trace_builder *builder, const struct piece_code *code);

struct piece_shape {
    block_id block;
    uint64_t start, last, end; /* at run time: its first and last instructions, and just past it */
    uint32_t count;
    struct instruction instruction; /* the last */
};

struct piece_shape trace_builder_shape(const struct trace_builder *builder, uint32_t piece);

struct trace_walker *trace_walker_open(struct trace_builder *builder, thread_id thread);
/* The last piece counts as having run whole, unless trace_walker_cut() said otherwise. */
void trace_walker_close(struct trace_walker *walker);

/* For trace_stream_seed() and trace_stream_inherit(). Whatever is complete is written first. */
struct trace_stream *trace_walker_stream(struct trace_walker *walker);

/* The time of what is reported from now on. Set it before the first piece, and now and then. */
void trace_walker_set_time(struct trace_walker *walker, uint64_t time);

/* The last piece ran to its end, and this one begins. The piece must come from this builder. */
void trace_walker_run(struct trace_walker *walker, uint32_t piece);
/* For engines that know it all, and with nothing guessed: this piece ran whole, and its branch was
 * taken or not. Any piece may follow. */
static inline void trace_walker_put(struct trace_walker *walker, uint32_t piece, bool taken);
/* The same as trace_walker_run(), with the stack pointer before its first instruction. */
void trace_walker_run_at(struct trace_walker *walker, uint32_t piece, uint64_t stack_pointer);

/* For engines that single-step: the one instruction at code->place begins. Each is a piece of its
 * own. Report a `rep` once. `stack_pointer` is 0 where it is not known. */
void trace_walker_step(struct trace_walker *walker, const struct piece_code *code,
                       uint64_t stack_pointer);

/* The last piece's conditional branch leads to the next instruction, and its condition holds. */
void trace_walker_mark_taken(struct trace_walker *walker);

#define WALKER_WHOLE_PIECE UINT32_MAX

/* Only `instructions` of the last piece completed. After a whole piece, `next` is where the thread
 * was going, or NULL if that is not known; `stack_pointer` is the one there, or 0. */
void trace_walker_cut(struct trace_walker *walker, uint32_t instructions,
                      const struct trace_place *next, uint64_t stack_pointer);

/* The next piece is reached in this way, such as ENTRY_HANDLER. */
void trace_walker_enter(struct trace_walker *walker, enum trace_entry entry);

/* The last piece was a system call, which has returned after `duration` ns. */
void trace_walker_end_system_call(struct trace_walker *walker, uint32_t number, int64_t result,
                                  uint64_t duration);

/* For branch records without code, such as LBR: one branch, or with no `from` an entry from the
 * kernel. Such a recording has branches but no instructions. Do not mix it with the calls above. */
void trace_walker_branch(struct trace_walker *walker, const struct trace_place *from,
                         struct trace_place to);

/* The rest is here only so that trace_walker_put() can be inline. A piece is a fork, whose second
 * route is the one with the branch taken. */
struct walker_log {
    uint32_t *next, *limit;
    const struct trace_tables *tables;
    /* The last piece. Its record is written once the fork after it is known. */
    uint32_t piece;
    bool taken;
};

static inline route_id walker_log_route(const struct walker_log *log)
{
    return log->tables->forks.items[log->piece].first_route + log->taken;
}

void trace_walker_put_slowly(struct trace_walker *walker, uint32_t piece, bool taken);

static inline void trace_walker_put(struct trace_walker *walker, uint32_t piece, bool taken)
{
    struct walker_log *log = (struct walker_log *)walker;
    if (UNLIKELY(log->next >= log->limit)) {
        trace_walker_put_slowly(walker, piece, taken);
        return;
    }
    log->next[0] = log_head(walker_log_route(log), 1);
    log->next[1] = piece;
    log->next += 2;
    log->piece = piece;
    log->taken = taken;
}
