#include "analysis/coverage/guard_trials.h"

#include "base/memory.h"
#include "base/sorted.h"

/* What a block is to the guard on trial. */
enum role {
    HAS_BODY = 1 << 0,
    HAS_TEST = 1 << 1,
    HAS_OTHER_ARM = 1 << 2,
    ENDS_IN_TEST = 1 << 3,
    ENDS_INSIDE = 1 << 4, /* its last instruction is of the guard's statement, or of no line */
    HAS_SEQUEL = 1 << 5,  /* a statement that follows a switch */
    BEGINS_TEST = 1 << 6,
    /* These two last for one branch of the test. */
    OTHER_SIDE = 1 << 7,
    VISITED = 1 << 8,
};

struct trial {
    struct guard_trials *trials;
    const struct graph_block *blocks;
    const struct outline_guard *guard;
    uint32_t reference;
    struct guard_trial result;
    bool test_skips, test_is_joined;
    struct map rivals; /* hashes of the simple statements that it spans outside its body */
    uint16_t *roles;   /* by block */
    u32_vector tests, touched, pending;
};

static bool is_in_test(const struct trial *trial, const struct piece *piece)
{
    return guard_has_in_test(trial->guard, piece->line) ||
           (trial->guard->kind == GUARD_ARM && guard_spans(trial->guard, piece->line) &&
            piece->outlined && (piece->outlined->flags & LINE_ARM));
}

/* Code without a mark may have been moved there, but not into a loop from outside it. */
static bool speaks_for_body(const struct trial *trial, const struct piece *piece)
{
    return (piece->is_marked || trial->guard->kind == GUARD_LOOP) &&
           !map_find(&trial->rivals, piece->outlined->statement_hash);
}

static void assign_role(struct trial *trial, const struct piece *piece)
{
    const struct graph_block *block = &trial->blocks[piece->block];
    uint16_t *role = &trial->roles[piece->block];
    bool spans = piece->file == trial->trials->file && guard_spans(trial->guard, piece->line);
    if (piece->ends_block && (spans || !piece->line))
        *role |= ENDS_INSIDE;
    if (trial->guard->kind == GUARD_ARM && piece->file == trial->trials->file &&
        piece->is_statement && piece_has_text(piece) && piece->line > trial->guard->last_line)
        *role |= HAS_SEQUEL;
    if (!spans)
        return;
    if (piece->ends_block && is_in_test(trial, piece) &&
        (flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL) ||
         flow_block_ends_in(block, MAP_TRANSFER_INDIRECT_JUMP))) {
        *role |= ENDS_IN_TEST;
        vector_push(&trial->tests, piece->block);
    }
    if (piece->is_marked && is_in_test(trial, piece))
        *role |= BEGINS_TEST;
    if (!piece_has_text(piece) || piece->on_edge)
        return;
    if (guard_has_in_body(trial->guard, piece->line))
        *role |= speaks_for_body(trial, piece) ? HAS_BODY : 0;
    else if (!is_in_test(trial, piece))
        *role |= HAS_OTHER_ARM;
    else if (piece->kind != PIECE_MARK)
        *role |= HAS_TEST;
    trial->test_skips |= is_in_test(trial, piece) && (piece->outlined->flags & LINE_SKIPS);
}

/* Statements that read alike can share their code. An `if` or a loop has a branch of its own to
 * tell them apart; the other guards stand behind many branches. */
static void read_statement(struct trial *trial)
{
    const struct outline *outline = trial->trials->file->outline;
    const struct outline_guard *guard = trial->guard;
    bool has_rivals = guard->kind == GUARD_ARM || guard->kind == GUARD_REST;
    trial->test_is_joined = false;
    map_deinit(&trial->rivals);
    for (size_t i = COUNT_AT_OR_BELOW(&outline->lines, line, guard->first_line - 1);
         i < outline->lines.count && outline->lines.items[i].line <= guard->last_line; i++) {
        const struct outline_line *line = &outline->lines.items[i];
        trial->test_is_joined |=
            guard_has_in_test(guard, line->line) && (line->flags & LINE_JOINS_TESTS);
        if (has_rivals && line->statement_hash && !guard_has_in_body(guard, line->line))
            map_at(&trial->rivals, line->statement_hash);
    }
}

static void reach(struct trial *trial, uint32_t block, enum role mark)
{
    if (block == NO_BLOCK || (trial->roles[block] & mark))
        return;
    trial->roles[block] |= mark;
    vector_push(&trial->touched, block);
    vector_push(&trial->pending, block);
}

static void forget_marks(struct trial *trial)
{
    vector_for_each(block, &trial->touched)
        trial->roles[*block] &= (uint16_t) ~(OTHER_SIDE | VISITED);
    trial->touched.count = 0;
}

/* A branch of another statement takes over from the guard. */
static bool leads_on(const struct trial *trial, uint32_t block)
{
    return !flow_block_ends_in(&trial->blocks[block], MAP_TRANSFER_CONDITIONAL) ||
           (trial->roles[block] & ENDS_INSIDE);
}

/* Marks where control can get from `first` before the test is made again. */
static void mark_other_side(struct trial *trial, uint32_t first)
{
    for (reach(trial, first, OTHER_SIDE); trial->pending.count;) {
        uint32_t block = trial->pending.items[--trial->pending.count];
        for (int side = 0; side < SIDE_COUNT; side++)
            if (!(trial->roles[block] & ENDS_IN_TEST) && leads_on(trial, block))
                reach(trial, trial->blocks[block].next[side], OTHER_SIDE);
    }
}

/* Code before and after a loop can come from its body too. */
static bool is_in_cycle(struct trial *trial, uint32_t first)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO(vector_deinit) u32_vector pending = {0};
    for (vector_push(&pending, first); pending.count;) {
        uint32_t block = pending.items[--pending.count];
        for (int side = 0; side < SIDE_COUNT && leads_on(trial, block); side++) {
            uint32_t next = trial->blocks[block].next[side];
            if (next == first)
                return true;
            if (next != NO_BLOCK && !map_at(&seen, next)->value++)
                vector_push(&pending, next);
        }
        if (flow_block_ends_in(&trial->blocks[block], MAP_TRANSFER_INDIRECT_JUMP))
            return true;
    }
    return false;
}

/* The last part of `a && b` can be filed under the body's first line. */
static bool may_continue_test(const struct trial *trial, const struct graph_block *block)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        if (trial->test_is_joined && flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL) &&
            block->next[side] != NO_BLOCK && (trial->roles[block->next[side]] & OTHER_SIDE))
            return true;
    return false;
}

/* Follows the paths that were really taken from `first`, and vouches for the blocks on them. */
static void vouch_from(struct trial *trial, uint32_t first, uint64_t passes)
{
    bool is_loop = trial->guard->kind == GUARD_LOOP, found = false;
    for (reach(trial, first, VISITED); trial->pending.count;) {
        uint32_t index = trial->pending.items[--trial->pending.count];
        const struct graph_block *block = &trial->blocks[index];
        uint16_t role = trial->roles[index];
        if (role & (is_loop ? 0 : OTHER_SIDE | HAS_TEST | HAS_OTHER_ARM | HAS_SEQUEL))
            continue;
        if ((role & HAS_BODY) && (found || is_loop || !may_continue_test(trial, block))) {
            found = found || !is_loop || is_in_cycle(trial, index);
            if (found)
                map_at(&trial->trials->vouched, map_key(trial->reference, index));
        }
        for (int side = 0; side < SIDE_COUNT; side++)
            if (block->passes[side] && !(role & ENDS_IN_TEST) && leads_on(trial, index))
                reach(trial, block->next[side], VISITED);
    }
    trial->result.proven |= found;
    trial->result.passes += found ? passes : 0;
    forget_marks(trial);
}

/* The roles of the first block from there on that does more than jump. */
static uint16_t role_ahead(const struct trial *trial, uint32_t block)
{
    enum {
        HOP_LIMIT = 4
    };
    for (int hops = 0; hops < HOP_LIMIT && block != NO_BLOCK; hops++) {
        const struct graph_block *row = &trial->blocks[block];
        if ((trial->roles[block] & HAS_BODY) || !flow_block_ends_in(row, MAP_TRANSFER_JUMP) ||
            row->last->address != row->start)
            return trial->roles[block];
        block = row->next[JUMPING];
    }
    return 0;
}

static void find_sense(struct trial *trial, uint32_t block)
{
    uint16_t jumping = role_ahead(trial, trial->blocks[block].next[JUMPING]);
    uint16_t falling = role_ahead(trial, trial->blocks[block].next[FALLING_THROUGH]);
    uint16_t body = jumping & HAS_BODY ? jumping : falling;
    uint16_t other = jumping & HAS_BODY ? falling : jumping;
    uint16_t doubt = trial->guard->kind == GUARD_LOOP ? 0 : HAS_TEST | HAS_OTHER_ARM;
    if ((body & HAS_BODY) && !(body & doubt) && !(other & HAS_BODY) &&
        !(trial->test_skips && (other & HAS_TEST)))
        map_at(&trial->trials->senses, block)->value =
            jumping & HAS_BODY ? SENSE_TAKEN_IS_TRUE : SENSE_TAKEN_IS_FALSE;
}

/* Two statements that end alike can share that end. This finds, for each block in the middle of the
 * test, how often it was reached from another statement. */
static void count_strays(const struct trial *trial, struct map *strays)
{
    AUTO(map_deinit) struct map arrivals = {0}; /* from the statement's own blocks */
    const struct piece *first = trial->trials->pieces.items,
                       *end = first + trial->trials->pieces.count;
    for (const struct piece *piece = first; piece < end; piece++) {
        const struct graph_block *block = &trial->blocks[piece->block];
        for (int side = 0; side < SIDE_COUNT; side++)
            if (piece->ends_block && (trial->roles[piece->block] & ENDS_INSIDE) &&
                block->next[side] != NO_BLOCK)
                map_at(&arrivals, block->next[side])->value += block->passes[side];
    }
    for (const struct piece *piece = first; piece < end; piece++) {
        uint32_t index = piece->block;
        const struct graph_block *block = &trial->blocks[index];
        if (index && (trial->roles[index] & (HAS_TEST | BEGINS_TEST)) == HAS_TEST &&
            (trial->roles[index - 1] & HAS_TEST) && block[-1].next[FALLING_THROUGH] == index) {
            uint64_t count = block->count - MIN(block->count, map_value(&arrivals, index)) +
                             map_value(strays, index - 1);
            map_at(strays, index)->value = count;
        }
    }
}

static void follow_tests(struct trial *trial)
{
    bool by_table = trial->guard->kind == GUARD_ARM;
    AUTO(map_deinit) struct map strays = {0};
    if (trial->tests.count && trial->guard->kind != GUARD_LOOP)
        count_strays(trial, &strays);
    vector_for_each(test, &trial->tests) {
        const struct graph_block *block = &trial->blocks[*test];
        if (!flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL)) {
            by_table |= block->count != 0;
            continue;
        }
        if ((trial->guard->kind == GUARD_IF || trial->guard->kind == GUARD_LOOP) &&
            !trial->test_is_joined)
            find_sense(trial, *test);
        for (int side = 0; side < SIDE_COUNT; side++) {
            if (block->passes[side] <= map_value(&strays, *test))
                continue;
            mark_other_side(trial, block->next[!side]);
            vouch_from(trial, block->next[side], block->passes[side]);
        }
    }
    const struct routine *routine = trial->trials->routine;
    uint32_t entry =
        flow_graph_find(&routine->graph, routine_copy(routine, routine->first_copy)->entry);
    for (uint32_t index = 0; by_table && index < routine->graph.blocks.count; index++) {
        const struct graph_block *block = &trial->blocks[index];
        if (block->count > block->arrivals && index != entry)
            vouch_from(trial, index, block->count - block->arrivals);
    }
}

/* What looked like a macro is a function if the code calls or has inlined one of that name. */
static bool follows_function(const struct trial *trial)
{
    const struct outline *outline = trial->trials->file->outline;
    size_t first = COUNT_AT_OR_BELOW(&outline->calls, line, trial->guard->first_line - 1);
    return trial->guard->kind == GUARD_MACRO && first < outline->calls.count &&
           outline->calls.items[first].line == trial->guard->first_line &&
           map_find(&trial->trials->routine->callees, outline->calls.items[first].name_hash);
}

static void try_guard(struct trial *trial, uint32_t reference)
{
    struct guard_trials *trials = trial->trials;
    trial->reference = reference;
    trial->guard = outline_guard(trials->file->outline, reference);
    trial->test_skips = trial->guard->test_last_line > trial->guard->first_line;
    trial->tests.count = 0;
    read_statement(trial);
    const struct piece *first = trials->pieces.items, *end = first + trials->pieces.count;
    bool has_code = false, ran = false;
    for (const struct piece *piece = first; piece < end; piece++) {
        assign_role(trial, piece);
        if (piece->file == trials->file && piece_has_text(piece) &&
            guard_has_in_body(trial->guard, piece->line)) {
            has_code = true;
            ran |= trial->blocks[piece->block].count != 0;
        }
    }
    if (follows_function(trial))
        trial->tests.count = 0;
    trial->result = (struct guard_trial){trial->tests.count, .refuted = has_code && !ran};
    follow_tests(trial);
    trial->result.refuted &= trial->result.has_test || trial->guard->kind != GUARD_MACRO;
    for (const struct piece *piece = first; piece < end; piece++)
        trial->roles[piece->block] = 0;
    vector_push(&trials->trials, trial->result);
    map_at(&trials->by_guard, reference)->value = trials->trials.count;
}

static struct guard_trial *trial_of(const struct guard_trials *trials, uint32_t guard)
{
    uint64_t index = map_value(&trials->by_guard, guard);
    return index ? &trials->trials.items[index - 1] : NULL;
}

/* A test that was passed was reached, so the guards around it were passed too. */
static void prove_parents(struct guard_trials *trials)
{
    const struct outline *outline = trials->file->outline;
    map_for_each(entry, &trials->by_guard) {
        struct guard_trial proof = trials->trials.items[entry->value - 1];
        for (uint32_t guard = outline_guard(outline, (uint32_t)entry->key)->parent;
             proof.proven && guard && !trial_of(trials, guard)->proven;
             guard = outline_guard(outline, guard)->parent) {
            trial_of(trials, guard)->proven = true;
            trial_of(trials, guard)->passes = UINT64_MAX;
        }
    }
}

void guard_trials_hold(const struct routine *routine, struct pieces pieces,
                       const struct tally_file *file, uint32_t line, struct guard_trials *trials)
{
    *trials =
        (struct guard_trials){routine, pieces, file, outline_function_at(file->outline, line)};
    struct trial trial = {trials, routine->graph.blocks.items};
    for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count; piece++) {
        for (uint32_t guard = piece->file == file && piece->outlined ? piece->outlined->guard : 0;
             guard && !trial_of(trials, guard);
             guard = outline_guard(file->outline, guard)->parent) {
            trial.roles =
                trial.roles ?: memory_allocate(routine->graph.blocks.count, sizeof(*trial.roles));
            try_guard(&trial, guard);
        }
    }
    prove_parents(trials);
    free(trial.roles);
    map_deinit(&trial.rivals);
    vector_deinit(&trial.tests);
    vector_deinit(&trial.touched);
    vector_deinit(&trial.pending);
}

void guard_trials_deinit(struct guard_trials *trials)
{
    vector_deinit(&trials->trials);
    map_deinit(&trials->by_guard);
    map_deinit(&trials->vouched);
    map_deinit(&trials->senses);
}

struct guard_trial guard_trials_result(const struct guard_trials *trials, uint32_t guard)
{
    const struct guard_trial *trial = trial_of(trials, guard);
    return trial ? *trial : (struct guard_trial){0};
}

uint32_t guard_trials_guard_of(const struct guard_trials *trials, const struct outline_line *line)
{
    uint32_t guard = line->guard;
    for (const struct outline_guard *row; (row = outline_guard(trials->file->outline, guard)) &&
                                          row->kind == GUARD_MACRO &&
                                          !guard_trials_result(trials, guard).has_test;)
        guard = row->parent;
    return guard;
}

bool guard_trials_refute(const struct guard_trials *trials, uint32_t guard)
{
    while (guard && !guard_trials_result(trials, guard).refuted)
        guard = outline_guard(trials->file->outline, guard)->parent;
    return guard;
}
