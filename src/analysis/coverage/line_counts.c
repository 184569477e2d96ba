#include "analysis/coverage/line_counts.h"

/* The most that a line's pieces ran, by what they are. */
struct piece_counts {
    uint64_t marks, code, callee;
};

struct evidence {
    struct piece_counts all;
    struct piece_counts vouched; /* in blocks that run only when the line's guard lets them */
    bool ran_ahead;              /* all that ran of it lies before a call that never came back */
    bool any_ran;
};

/* A call that did not come back, as often as it was made or less. */
struct loss {
    const struct piece *piece;
    uint64_t count;
};

struct copy_counter {
    const struct routine *routine;
    const struct guard_trials *trials;
    VECTOR(struct evidence) evidence; /* beside the lines */
    VECTOR(struct loss) losses;
};

static void add_piece_count(struct piece_counts *counts, const struct piece *piece, uint64_t count)
{
    if (piece->is_statement)
        counts->marks = MAX(counts->marks, count);
    if (piece->kind == PIECE_CODE)
        counts->code = MAX(counts->code, count);
    /* A callee may loop, so its first code that ran says how often it was called. */
    if (piece->kind == PIECE_CALLEE && !counts->callee)
        counts->callee = count;
}

/* Code that has no line of its own takes the one before it, which may be of another function. */
static bool is_on_trial(const struct copy_counter *counter, const struct tally_file *file,
                        const struct outline_line *outlined)
{
    const struct guard_trials *trials = counter->trials;
    return trials && file == trials->file && outlined &&
           (!trials->function ||
            trials->function == outline_function_at(file->outline, outlined->line));
}

/* How often the copy was left by a call on an earlier line. With `block`, only from there on. */
static uint64_t losses_before(const struct copy_counter *counter, uint32_t line, uint32_t block)
{
    uint64_t sum = 0;
    vector_for_each(loss, &counter->losses)
        if (loss->piece->line < line && loss->piece->block >= block)
            sum += loss->count;
    return sum;
}

static void add_piece(struct copy_counter *counter, const struct piece *piece,
                      struct line_counts *counts)
{
    struct map_entry *index = map_at(&counts->index, line_key(piece->file, piece->line));
    if (!index->value) {
        vector_push(&counts->lines, (struct line_count){piece->file, piece->line, piece->outlined});
        vector_push(&counter->evidence, (struct evidence){.ran_ahead = true});
        index->value = counts->lines.count;
    }
    struct line_count *line = &counts->lines.items[index->value - 1];
    struct evidence *evidence = &counter->evidence.items[index->value - 1];
    line->has_mark |= piece->is_statement;
    line->has_code |= piece->kind == PIECE_CODE;
    uint64_t count = piece_block(counter->routine, piece)->count;
    if (!count)
        return;
    evidence->any_ran = true;
    evidence->ran_ahead &= count <= losses_before(counter, piece->line, piece->block);
    add_piece_count(&evidence->all, piece, count);
    if (!is_on_trial(counter, piece->file, piece->outlined))
        return;
    uint32_t guard = guard_trials_guard_of(counter->trials, piece->outlined);
    if (!guard || map_find(&counter->trials->vouched, map_key(guard, piece->block)))
        add_piece_count(&evidence->vouched, piece, count);
}

/* Code can sink into a loop, and a mark can slide onto another line's code, so both must agree. */
static uint64_t count_of(struct piece_counts counts)
{
    if (counts.marks && counts.code)
        return MIN(counts.marks, counts.code);
    return counts.marks ?: counts.code ?: counts.callee;
}

static void judge_plainly(const struct evidence *evidence, bool optimised, struct line_count *line)
{
    line->count = MIN(line->has_mark ? evidence->all.marks : UINT64_MAX,
                      line->has_code ? evidence->all.code : UINT64_MAX);
    line->is_listed = line->has_mark || line->has_code;
    line->count = line->is_listed ? line->count : evidence->all.callee;
    line->verdict = line->count                      ? VERDICT_RUN
                    : optimised && evidence->any_ran ? VERDICT_UNDECIDED
                                                     : VERDICT_NOT_RUN;
}

static void judge_by_guard(const struct copy_counter *counter, const struct evidence *evidence,
                           struct line_count *line)
{
    uint32_t guard = guard_trials_guard_of(counter->trials, line->outlined);
    struct guard_trial trial = guard_trials_result(counter->trials, guard);
    line->is_listed = line->outlined->flags & LINE_HAS_CODE;
    if (evidence->any_ran && !evidence->ran_ahead && (!guard || trial.proven)) {
        line->verdict = VERDICT_RUN;
        line->count = count_of(evidence->vouched) ?: MIN(count_of(evidence->all), trial.passes);
    } else if (guard_trials_refute(counter->trials, guard) ||
               (!evidence->any_ran && losses_before(counter, line->line, 0))) {
        line->verdict = VERDICT_NOT_RUN;
    } else {
        line->verdict = VERDICT_UNDECIDED;
    }
}

static void find_losses(struct copy_counter *counter, struct pieces pieces)
{
    for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count; piece++) {
        uint64_t count = flow_block_losses(piece_block(counter->routine, piece));
        if (count && piece->ends_block && is_on_trial(counter, piece->file, piece->outlined))
            vector_push(&counter->losses, (struct loss){piece, count});
    }
}

/* A macro's code is filed under its definition, which can leave its call only an argument that was
 * not needed. The call ran if what follows it did. */
static void count_macro_calls(struct line_counts *counts)
{
    vector_for_each(line, &counts->lines) {
        uint32_t reference = line->count && line->outlined ? line->outlined->guard : 0;
        for (const struct outline_guard *guard;
             (guard = outline_guard(line->file->outline, reference)) && guard->kind == GUARD_MACRO;
             reference = guard->parent) {
            uint64_t index = map_value(&counts->index, line_key(line->file, guard->first_line));
            struct line_count *call = index ? &counts->lines.items[index - 1] : NULL;
            if (call && call->count)
                break;
            if (call) {
                call->count = line->count;
                call->verdict = VERDICT_RUN;
            }
        }
    }
}

void line_counts_find(const struct routine *routine, uint32_t copy, enum line_verdict entered,
                      const struct guard_trials *trials, struct line_counts *counts)
{
    *counts = (struct line_counts){0};
    bool optimised = routine_copy(routine, copy)->flags & COPY_OPTIMISED;
    struct copy_counter counter = {routine, optimised ? trials : NULL};
    struct pieces pieces = routine_pieces(routine, copy);
    find_losses(&counter, pieces);
    for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count; piece++)
        if (piece->file)
            add_piece(&counter, piece, counts);
    for (size_t i = 0; i < counts->lines.count; i++) {
        struct line_count *line = &counts->lines.items[i];
        if (is_on_trial(&counter, line->file, line->outlined)) {
            judge_by_guard(&counter, &counter.evidence.items[i], line);
        } else {
            judge_plainly(&counter.evidence.items[i], optimised, line);
            line->is_listed &= !optimised || !line->file->outline ||
                               !outline_function_at(line->file->outline, line->line);
            if (optimised && line->outlined)
                line->verdict = MIN(line->verdict, VERDICT_UNDECIDED);
        }
        line->verdict = MIN(line->verdict, entered);
        line->count = line->verdict == VERDICT_RUN ? line->count : 0;
    }
    if (!optimised)
        count_macro_calls(counts);
    vector_deinit(&counter.evidence);
    vector_deinit(&counter.losses);
}

void line_counts_deinit(struct line_counts *counts)
{
    vector_deinit(&counts->lines);
    map_deinit(&counts->index);
}

const struct line_count *line_counts_get(const struct line_counts *counts,
                                         const struct tally_file *file, uint32_t line)
{
    uint64_t index = map_value(&counts->index, line_key(file, line));
    return index ? &counts->lines.items[index - 1] : NULL;
}
