#include "recording/trace/decoder.h"

#include "base/memory.h"
#include "recording/trace/totals.h"

enum {
    SOON = 2, /* routes */
    LATER = 5
};

static int compare_chunks(const void *first, const void *second)
{
    const struct listed_chunk *a = first, *b = second;
    if (a->head.thread != b->head.thread)
        return COMPARE(a->head.thread, b->head.thread);
    return COMPARE(a->chunk, b->chunk);
}

static void index_links(struct trace_catalogue *catalogue)
{
    const struct trace_tables *tables = &catalogue->recording->trace;
    size_t site_count = tables->blocks.count * 2;
    /* Counts go in two places late and filling moves them down one, leaving each list's start. */
    uint32_t *first = catalogue->first_links = memory_allocate(site_count + 2, sizeof(*first));
    catalogue->link_count = tables->links.count - 1;
    catalogue->links =
        memory_allocate(catalogue->link_count + STORED_FIRST_EVENT, sizeof(route_id));
    const struct trace_link *links = tables->links.items + 1;
    for (size_t i = 0; i < catalogue->link_count; i++)
        first[site_of(links[i].site, links[i].returned) + 2]++;
    for (size_t site = 0; site <= site_count; site++)
        first[site + 1] += first[site];
    for (size_t i = 0; i < catalogue->link_count; i++)
        catalogue->links[first[site_of(links[i].site, links[i].returned) + 1]++] = links[i].route;
}

/* Totals that do not fit are passed over, since the chunks themselves say all. */
static void attach_totals(struct trace_catalogue *catalogue, const struct chunk *chunk)
{
    struct totals_head head;
    if (!totals_head_read(chunk, &head) || !head.chunk_count)
        return;
    struct listed_chunk *chunks = catalogue->chunks.items;
    struct listed_chunk place = {.head.thread = head.thread, .chunk = chunk};
    size_t end = 0;
    for (size_t high = catalogue->chunks.count; end < high;) {
        size_t middle = (end + high) / 2;
        if (compare_chunks(&chunks[middle], &place) < 0)
            end = middle + 1;
        else
            high = middle;
    }
    if (head.chunk_count > end)
        return;
    struct listed_chunk *first = &chunks[end - head.chunk_count], *last = &chunks[end - 1];
    if (first->head.thread != head.thread ||
        last->head.first_instruction + last->head.instructions !=
            first->head.first_instruction + head.instructions)
        return;
    first->totals = chunk;
    first->totals_count = head.chunk_count;
    first->totals_last = last->chunk;
    first->totals_origin = head.origin;
}

struct error *trace_catalogue_init(struct trace_catalogue *catalogue,
                                   const struct recording *recording)
{
    *catalogue = (struct trace_catalogue){.recording = recording};
    vector_for_each(chunk, &recording->file.chunks) {
        struct listed_chunk listed = {.chunk = chunk};
        if (chunk->kind != CHUNK_TRACE)
            continue;
        if (!trace_head_read(chunk, &listed.head) || listed.head.thread >= recording->threads.count)
            return error_create("cannot read the trace in %s: it is damaged, or from a later "
                                "version of footfall",
                                recording->file.name);
        vector_push(&catalogue->chunks, listed);
    }
    vector_sort(&catalogue->chunks, compare_chunks);
    vector_for_each(chunk, &catalogue->chunks)
        chunk->is_last =
            chunk == vector_last(&catalogue->chunks) || chunk[1].head.thread != chunk->head.thread;
    vector_for_each(chunk, &recording->file.chunks)
        if (chunk->kind == CHUNK_TOTALS)
            attach_totals(catalogue, chunk);
    catalogue->kinds = memory_allocate(recording->trace.blocks.count, 1);
    for (size_t i = 0; i < recording->trace.blocks.count; i++)
        catalogue->kinds[i] = recording->trace.blocks.items[i].last_kind;
    index_links(catalogue);
    return NULL;
}

void trace_catalogue_deinit(struct trace_catalogue *catalogue)
{
    vector_deinit(&catalogue->chunks);
    free(catalogue->kinds);
    free(catalogue->first_links);
    free(catalogue->links);
}

struct known_route *decoder_create_routes(const struct trace_catalogue *catalogue)
{
    return large_table_allocate(catalogue->recording->trace.routes.count,
                                sizeof(struct known_route));
}

struct decoder *decoder_create(const struct trace_catalogue *catalogue, struct known_route *known)
{
    struct decoder *decoder = MEMORY_NEW(struct decoder);
    decoder->catalogue = catalogue;
    decoder->known = known;
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    vector_deinit(&decoder->edits);
    buffer_deinit(&decoder->body);
    free(decoder);
}

struct error *decoder_load(struct decoder *decoder, const struct listed_chunk *chunk)
{
    decoder->log = cursor_over(NULL, 0);
    decoder->route_count = 0;
    TRY(chunk_read_body(&decoder->catalogue->recording->file, chunk->chunk, &decoder->body));
    decoder->log = cursor_over(decoder->body.bytes, decoder->body.size);
    decoder->time = chunk->head.start_time;
    decoder->successor = SUCCESSOR_UNKNOWN;
    decoder->top = PREDICTOR_SIZE / 2;
    memset(decoder->bases, 0, sizeof(decoder->bases));
    return NULL;
}

struct error *decoder_check(const struct decoder *decoder)
{
    if (!decoder->log.failed)
        return NULL;
    return error_create("the trace in %s is damaged", decoder->catalogue->recording->file.name);
}

static bool learn_facts(const struct decoder *decoder, route_id id)
{
    const struct trace_catalogue *catalogue = decoder->catalogue;
    const struct trace_tables *tables = &catalogue->recording->trace;
    const struct trace_route *route = &tables->routes.items[id];
    if (!route->leg_count)
        return false;
    struct route_facts facts = route_facts_of(route, tables->legs.items, catalogue->kinds);
    for (size_t i = 0; i < PREDICTOR_PUSHES; i++)
        facts.pushed[i] = catalogue->first_links[facts.pushed[i]];
    facts.site = route->next ? tables->forks.items[route->next].first_route
                             : catalogue->first_links[facts.site];
    decoder->known[id].facts = facts;
    return true;
}

static uint32_t read_below(struct cursor *log, uint64_t limit)
{
    uint64_t number = cursor_uleb(log);
    if (number < limit)
        return (uint32_t)number;
    cursor_fail(log);
    return 0;
}

/* Reads the name of a route. None, with the cursor failed, if it names none. */
static route_id read_route(const struct decoder *decoder, struct cursor *log)
{
    const struct trace_catalogue *catalogue = decoder->catalogue;
    uint8_t code = cursor_u8(log);
    uint64_t number = code < STORED_FIRST_EVENT ? code : read_below(log, UINT32_MAX);
    uint64_t id = decoder->base + number;
    if (code == STORED_ROUTE)
        id = number;
    else if (decoder->successor == SUCCESSOR_UNKNOWN)
        id = 0;
    else if (decoder->successor != SUCCESSOR_FORK)
        id = id < catalogue->link_count ? catalogue->links[id] : 0;
    if (!id || id >= catalogue->recording->trace.routes.count ||
        (!decoder->known[id].facts.successor && !learn_facts(decoder, (route_id)id)))
        cursor_fail(log);
    return log->failed ? 0 : (route_id)id;
}

/* The inner loop. It leaves events, and routes that are new to it, to read_route(). */
static void read_more_routes(struct decoder *decoder)
{
    struct known_route *known = decoder->known;
    const route_id *links = decoder->catalogue->links;
    const size_t route_limit = decoder->catalogue->recording->trace.routes.count;
    const uint8_t *next = decoder->log.next;
    const uint8_t *end = next + MIN(cursor_remaining(&decoder->log), DECODER_BATCH - 1);
    route_id *output = decoder->routes + 1;
    uint32_t base = decoder->base, top = decoder->top;
    uint8_t successor = decoder->successor;
    for (; next < end && *next < STORED_FIRST_EVENT; next++) {
        size_t id = (size_t)base + *next;
        if (successor != SUCCESSOR_FORK)
            id = links[id];
        if (UNLIKELY(id >= route_limit || !known[id].facts.successor))
            break;
        successor = known[id].facts.successor;
        base = predictor_advance(decoder->bases, &top, &known[id].facts);
        __builtin_prefetch(&known[known[id].soon]);
        __builtin_prefetch(&known[known[id].later]);
        if (output - decoder->routes >= LATER) {
            known[output[-SOON]].soon = (route_id)id;
            known[output[-LATER]].later = (route_id)id;
        }
        *output++ = (route_id)id;
    }
    decoder->log.next = next;
    decoder->route_count = (uint32_t)(output - decoder->routes);
    decoder->base = base;
    decoder->top = top;
    decoder->successor = successor;
}

static struct stored_edit read_edit(const struct decoder *decoder, struct cursor *log)
{
    uint64_t frame_limit = decoder->catalogue->recording->trace.blocks.count * 2;
    struct stored_edit edit = {.when = read_below(log, TRACE_ROUTE_LEG_LIMIT + 1)};
    uint8_t flags = cursor_u8(log);
    edit.switches = flags & EDIT_SWITCHES;
    edit.has_frames = flags & EDIT_HAS_FRAMES;
    edit.cut = flags & EDIT_CUT;
    if (edit.switches)
        edit.context = read_below(log, UINT64_C(1) << 32);
    if (!edit.has_frames) {
        edit.pops = read_below(log, UINT32_MAX);
        edit.push = read_below(log, frame_limit);
        return edit;
    }
    edit.frame_count = read_below(log, 2 * STACK_DEPTH_LIMIT);
    edit.frames = *log;
    for (uint32_t i = 0; i < edit.frame_count && !log->failed; i++)
        read_below(log, frame_limit);
    return edit;
}

static bool names_route(uint8_t code)
{
    return code <= STORED_ROUTE;
}

static enum decoded_kind read_routes(struct decoder *decoder)
{
    route_id id = read_route(decoder, &decoder->log);
    if (!id)
        return DECODED_END;
    decoder->routes[0] = id;
    decoder->route_count = 1;
    decoder->successor = decoder->known[id].facts.successor;
    decoder->base = predictor_advance(decoder->bases, &decoder->top, &decoder->known[id].facts);
    if (!decoder->edits.count)
        read_more_routes(decoder);
    return DECODED_ROUTES;
}

enum decoded_kind decoder_next(struct decoder *decoder)
{
    struct cursor *log = &decoder->log;
    decoder->edits.count = decoder->route_count = 0;
    while (cursor_remaining(log)) {
        if (names_route(*log->next))
            return read_routes(decoder);
        switch (cursor_u8(log)) {
        case STORED_ENTRY:
            decoder->entry = (uint8_t)read_below(log, ENTRY_COUNT);
            return DECODED_ENTRY;
        case STORED_TIME:
            decoder->time += cursor_uleb(log);
            return DECODED_TIME;
        case STORED_STOP:
            decoder->stop = read_below(log, decoder->catalogue->recording->trace.blocks.count);
            return DECODED_STOP;
        case STORED_EDIT:
            decoder->edit = read_edit(decoder, log);
            if (!decoder->edit.when && !log->failed)
                return DECODED_EDIT;
            if (decoder->edit.when <=
                (decoder->edits.count ? vector_last(&decoder->edits)->when : 0))
                cursor_fail(log);
            vector_push(&decoder->edits, decoder->edit);
            break;
        default:
            cursor_fail(log);
        }
    }
    return DECODED_END;
}

block_id decoder_peek(const struct decoder *decoder)
{
    const struct trace_tables *tables = &decoder->catalogue->recording->trace;
    struct cursor log = decoder->log;
    while (cursor_remaining(&log) && !names_route(*log.next)) {
        uint8_t code = cursor_u8(&log);
        if (code == STORED_STOP)
            return read_below(&log, tables->blocks.count);
        if (code == STORED_EDIT)
            read_edit(decoder, &log);
        else
            cursor_uleb(&log);
    }
    route_id id = read_route(decoder, &log);
    return id ? tables->legs.items[tables->routes.items[id].first_leg].block : 0;
}
