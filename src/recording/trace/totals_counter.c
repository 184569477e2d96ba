#include "recording/trace/totals_counter.h"

#include "base/memory.h"

enum {
    FIRST_TABLE_BITS = 10,
    SLOTS_A_TRANSITION = 4,     /* at least */
    SPARE_TRANSITIONS = 1 << 12 /* that may stay although they no longer run */
};

static uint32_t state_of(struct totals_counter *counter, uint32_t node, uint32_t from)
{
    struct map_entry *entry = map_at(&counter->state_ids, map_key(node, from));
    if (!entry->value) {
        vector_push(&counter->states, (struct totals_state){node, from});
        entry->value = counter->states.count;
    }
    return (uint32_t)entry->value - 1;
}

static size_t slot_count(struct transition_table table)
{
    return (size_t)1 << (32 - table.shift);
}

static struct transition_table table_create(unsigned shift)
{
    struct transition_table table = {.shift = shift};
    table.slots = large_table_allocate(slot_count(table), sizeof(*table.slots));
    return table;
}

static uint32_t site_of_arrival(uint32_t from)
{
    return from < TOTAL_FROM_BLOCK ? 0 : site_of(from - TOTAL_FROM_BLOCK, false);
}

static struct transition *home_of(const struct totals_counter *counter, uint64_t key)
{
    struct totals_state state = counter->states.items[key >> 32];
    uint32_t hash = transition_hash(counter->nodes.items[state.node].hash,
                                    site_of_arrival(state.from), (uint32_t)key);
    return &counter->transitions.slots[hash >> counter->transitions.shift];
}

/* The slot with that key, or the free one where it belongs. */
static struct transition *table_find(const struct totals_counter *counter, uint64_t key)
{
    struct transition_table table = counter->transitions;
    struct transition *slot = home_of(counter, key);
    while (slot->key && slot->key != key)
        slot = slot + 1 < table.slots + slot_count(table) ? slot + 1 : table.slots;
    return slot;
}

static void table_grow(struct totals_counter *counter)
{
    struct transition_table old = counter->transitions;
    counter->transitions = table_create(old.shift - 1);
    for (size_t i = 0; i < slot_count(old); i++)
        if (old.slots[i].key)
            *table_find(counter, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

static void forget_all(struct totals_counter *counter)
{
    free(counter->transitions.slots);
    counter->transitions = table_create(32 - FIRST_TABLE_BITS);
    counter->transition_count = 0;
    map_deinit(&counter->state_ids);
    map_deinit(&counter->children);
    counter->state_ids = counter->children = (struct map){0};
    counter->states.count = counter->nodes.count = 0;
    vector_push(&counter->nodes, (struct stack_node){.parent = 0});
    vector_push(&counter->nodes, (struct stack_node){.parent = 1, .cut = true});
    counter->state = state_of(counter, 0, TOTAL_FROM_NOTHING);
}

struct totals_counter *totals_counter_create(const struct route_table *table, uint64_t origin)
{
    struct totals_counter *counter = MEMORY_NEW(struct totals_counter);
    *counter = (struct totals_counter){table, .origin = origin};
    forget_all(counter);
    return counter;
}

void totals_counter_destroy(struct totals_counter *counter)
{
    if (!counter)
        return;
    free(counter->transitions.slots);
    map_deinit(&counter->state_ids);
    map_deinit(&counter->children);
    vector_deinit(&counter->states);
    vector_deinit(&counter->nodes);
    buffer_deinit(&counter->body);
    free(counter);
}

static uint32_t child_of(struct totals_counter *counter, uint32_t node, uint32_t frame)
{
    struct map_entry *entry = map_at(&counter->children, map_key(node, frame));
    if (!entry->value) {
        struct stack_node parent = counter->nodes.items[node];
        entry->value = counter->nodes.count;
        vector_push(&counter->nodes,
                    (struct stack_node){node, frame, parent.depth + 1,
                                        stack_hash_after(parent.hash, frame), parent.cut});
        counter->cost += COST_OF_TOTAL;
    }
    return (uint32_t)entry->value;
}

static struct totals_state follow_plainly(struct totals_counter *counter, uint32_t node,
                                          struct trace_leg leg)
{
    uint8_t kind = leg.taken ? counter->table->kinds.items[leg.block] : INSTRUCTION_PLAIN;
    if (kind == INSTRUCTION_CALL)
        node = child_of(counter, node, frame_of_call(leg.block));
    else if (kind == INSTRUCTION_RETURN)
        node = counter->nodes.items[node].parent;
    bool leads = kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP;
    return (struct totals_state){node, leads ? TOTAL_FROM_BLOCK + leg.block : TOTAL_FROM_NOTHING};
}

static uint32_t state_after(struct totals_counter *counter, uint64_t key)
{
    const struct route_table *table = counter->table;
    struct totals_state state = counter->states.items[key >> 32];
    enum totals_code code = key & 3;
    uint32_t id = (uint32_t)key >> 2;
    if (code == TOTAL_ROUTE) {
        const struct trace_route *route = &table->rows.items[id];
        for (uint32_t i = 0; i < route->leg_count; i++)
            state =
                follow_plainly(counter, state.node, trace_route_leg(table->legs.items, route, i));
    } else {
        state =
            follow_plainly(counter, state.node, (struct trace_leg){id, code == TOTAL_TAKEN_BLOCK});
    }
    return state_of(counter, state.node, state.from);
}

/* Finds it wherever it is, or adds it. */
static struct transition *transition_of(struct totals_counter *counter, uint64_t key)
{
    struct transition *slot = table_find(counter, key);
    if (!slot->key) {
        if (++counter->transition_count > slot_count(counter->transitions) / SLOTS_A_TRANSITION)
            table_grow(counter);
        slot = table_find(counter, key);
        *slot = (struct transition){key, state_after(counter, key)};
        counter->cost += COST_OF_TRANSITION;
    }
    /* The one that runs more often gets the home slot. No free slot lies between the two. */
    struct transition *home = home_of(counter, key);
    if (slot->count <= home->count)
        return slot;
    struct transition other = *home;
    *home = *slot;
    *slot = other;
    return home;
}

static struct totals_state current(const struct totals_counter *counter)
{
    return counter->states.items[counter->state];
}

uint32_t totals_counter_site(const struct totals_counter *counter)
{
    return site_of_arrival(current(counter).from);
}

/* Gives the next state. */
static uint32_t advance(struct totals_counter *counter, uint32_t state, uint32_t step)
{
    struct transition *transition = transition_of(counter, map_key(state, step));
    transition->count++;
    return transition->next;
}

void totals_counter_routes(struct totals_counter *counter, const struct hashed_route *routes,
                           size_t count)
{
    struct transition_table table = counter->transitions;
    uint32_t state = counter->state;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = map_key(state, totals_step(TOTAL_ROUTE, routes[i].route));
        struct transition *transition = &table.slots[routes[i].hash >> table.shift];
        if (UNLIKELY(transition->key != key)) {
            transition = transition_of(counter, key);
            table = counter->transitions;
        }
        transition->count++;
        state = transition->next;
    }
    counter->state = state;
}

static uint32_t node_of_context(struct totals_counter *counter, const struct context *context)
{
    uint32_t node = context->cut;
    for (size_t i = 1; i < context->frames.count; i++)
        node = child_of(counter, node, context->frames.items[i].frame);
    counter->cost += COST_OF_FRAME * context->frames.count;
    return node;
}

static uint32_t node_after_edit(struct totals_counter *counter, uint32_t node,
                                struct stack_edit edit, const struct context *context)
{
    if (edit.switched || context->cut != counter->nodes.items[node].cut)
        return node_of_context(counter, context);
    for (uint32_t i = 0; i < edit.pops; i++)
        node = counter->nodes.items[node].parent;
    return edit.push ? child_of(counter, node, edit.push) : node;
}

static void count_stop(struct totals_counter *counter)
{
    if (counter->stop)
        advance(counter, counter->state_at_stop, totals_step(TOTAL_STOP, counter->stop));
    counter->stop = 0;
}

void totals_counter_begin_chunk(struct totals_counter *counter, const struct context *context)
{
    count_stop(counter);
    counter->state = state_of(counter, node_of_context(counter, context), TOTAL_FROM_NOTHING);
}

void totals_counter_leg(struct totals_counter *counter, struct trace_leg leg,
                        const struct stack_edit *edit, const struct context *context)
{
    uint32_t node = current(counter).node;
    counter->state = advance(counter, counter->state,
                             totals_step(leg.taken ? TOTAL_TAKEN_BLOCK : TOTAL_BLOCK, leg.block));
    if (edit)
        counter->state = state_of(counter, node_after_edit(counter, node, *edit, context),
                                  current(counter).from);
}

void totals_counter_edit(struct totals_counter *counter, struct stack_edit edit,
                         const struct context *context)
{
    struct totals_state state = current(counter);
    count_stop(counter);
    counter->state =
        state_of(counter, node_after_edit(counter, state.node, edit, context), state.from);
}

void totals_counter_stop(struct totals_counter *counter, block_id block)
{
    counter->stop = block;
    counter->state_at_stop = counter->state;
    counter->state = state_of(counter, current(counter).node, TOTAL_FROM_NOTHING);
}

struct total {
    uint32_t rank, node; /* `rank` is the node's place in a depth-first walk */
    uint32_t code, id, from, count;
};

typedef VECTOR(struct total) total_vector;

static int compare_totals(const void *first, const void *second)
{
    const struct total *a = first, *b = second;
    return COMPARE(map_key(a->rank, a->id), map_key(b->rank, b->id))
               ?: COMPARE(map_key(a->code, a->from), map_key(b->code, b->from));
}

/* The caller frees them. A parent comes before its children in `nodes`. */
static uint32_t *rank_nodes(const struct totals_counter *counter)
{
    const struct stack_node *nodes = counter->nodes.items;
    size_t count = counter->nodes.count;
    uint32_t *ranks = memory_allocate(count, sizeof(*ranks));
    AUTO_FREE uint32_t *below = memory_allocate(count, sizeof(*below));
    for (size_t id = count; id-- > 2;) {
        ranks[id] = below[nodes[id].parent] + 1;
        below[nodes[id].parent] += below[id] + 1;
    }
    ranks[1] = below[0] + 1;
    for (size_t id = 2; id < count; id++)
        ranks[id] += ranks[nodes[id].parent];
    return ranks;
}

static void put_record(struct buffer *body, enum totals_code code, uint64_t value)
{
    buffer_append_byte(body, (uint8_t)code);
    buffer_append_uleb(body, value);
}

/* Changes the reader's stack. `from` is UINT32_MAX if it has none yet. */
static void put_move(struct totals_counter *counter, uint32_t from, uint32_t to, u32_vector *frames)
{
    const struct stack_node *nodes = counter->nodes.items;
    if (from == UINT32_MAX || nodes[from].cut != nodes[to].cut)
        put_record(&counter->body, TOTALS_ROOT, from = nodes[to].cut);
    uint32_t pops = 0;
    while (from != to) {
        if (nodes[from].depth > nodes[to].depth) {
            from = nodes[from].parent;
            pops++;
        } else {
            vector_push(frames, nodes[to].frame);
            to = nodes[to].parent;
        }
    }
    if (pops)
        put_record(&counter->body, TOTALS_POP, pops);
    while (frames->count)
        put_record(&counter->body, TOTALS_PUSH, frames->items[--frames->count]);
}

static void take_totals(struct totals_counter *counter, total_vector *totals)
{
    for (size_t i = 0; i < slot_count(counter->transitions); i++) {
        struct transition *entry = &counter->transitions.slots[i];
        uint32_t count = entry->count, step = (uint32_t)entry->key;
        if (!count)
            continue;
        struct totals_state state = counter->states.items[entry->key >> 32];
        vector_push(totals, (struct total){0, state.node, step & 3, step >> 2, state.from, count});
        entry->count = 0;
    }
    if (counter->stop) {
        struct totals_state state = counter->states.items[counter->state_at_stop];
        vector_push(totals,
                    (struct total){0, state.node, TOTAL_LAST_STOP, counter->stop, state.from, 1});
    }
    counter->stop = 0;
}

static void end_slice(struct totals_counter *counter)
{
    AUTO(vector_deinit) total_vector totals = {0};
    take_totals(counter, &totals);
    if (!totals.count)
        return;
    AUTO_FREE uint32_t *ranks = rank_nodes(counter);
    vector_for_each(total, &totals)
        total->rank = ranks[total->node];
    vector_sort(&totals, compare_totals);
    put_record(&counter->body, TOTALS_TIME, counter->time);
    AUTO(vector_deinit) u32_vector frames = {0};
    vector_for_each(total, &totals) {
        put_move(counter, total == totals.items ? UINT32_MAX : total[-1].node, total->node,
                 &frames);
        put_record(&counter->body, total->code, total->id);
        buffer_append_uleb(&counter->body, total->from);
        buffer_append_uleb(&counter->body, total->count);
    }
    counter->written += totals.count;
    counter->cost += COST_OF_TOTAL * totals.count;
}

void totals_counter_prepare(struct totals_counter *counter, uint64_t time, enum trace_entry entry)
{
    count_stop(counter);
    if (time >= counter->slice_end) {
        end_slice(counter);
        uint64_t elapsed = time - MIN(time, counter->origin), size = totals_slice_size(elapsed);
        counter->time = time;
        counter->slice_end = counter->origin + (elapsed / size + 1) * size;
    }
    if (entry && entry != ENTRY_KERNEL)
        counter->state =
            state_of(counter, current(counter).node,
                     trace_entry_may_begin_function(entry) ? TOTAL_FROM_ENTRY : TOTAL_FROM_NOTHING);
}

void totals_counter_pack(struct totals_counter *counter, const struct totals_head *head,
                         struct chunk_packer *packer, struct buffer *packed)
{
    end_slice(counter);
    AUTO(buffer_deinit) struct buffer bytes = {0};
    totals_head_write(head, &bytes);
    chunk_pack(packer, CHUNK_TOTALS, bytes.bytes, bytes.size, counter->body.bytes,
               counter->body.size, packed);
    if (counter->transition_count > 2 * counter->written + SPARE_TRANSITIONS)
        forget_all(counter);
    counter->body.size = counter->written = counter->slice_end = 0;
}
