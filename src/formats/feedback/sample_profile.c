#include "formats/feedback/sample_profile.h"

#include "base/memory.h"
#include "binary/source/source.h"
#include "binary/symbols/symbols.h"
#include <string.h>

struct builder {
    const struct code_counts *counts;
    struct sample_profile *profile;
    struct source_place place;
};

/* A discriminator holds numbers from its low end. A set bit is 0. Otherwise five bits follow, then
 * a flag for seven higher ones. */
static uint32_t take_component(uint32_t *bits)
{
    uint32_t word = *bits;
    bool is_zero = word & 1, is_long = word & 0x40;
    *bits >>= is_zero ? 1 : is_long ? 14 : 7;
    return is_zero ? 0 : (word >> 1 & 0x1f) | (is_long ? (word >> 7 & 0x7f) << 5 : 0);
}

/* How many rounds of an unrolled or vectorised loop one run of its code stands for. */
static uint32_t duplication_factor(uint32_t discriminator)
{
    take_component(&discriminator);
    return take_component(&discriminator) ?: 1;
}

/* The node that a frame of `parent` leads to. Without a frame, a function. */
static uint32_t intern_node(struct sample_profile *profile, uint32_t parent,
                            const struct source_frame *frame, const char *name)
{
    struct sample_node key = {parent, .name = name};
    if (frame) {
        uint32_t bits = frame->discriminator;
        key.line_offset = (uint16_t)(frame->line - frame->function->line);
        key.discriminator = take_component(&bits);
        profile->has_declarations |= frame->function->line != 0;
        profile->has_discriminators |= frame->discriminator != 0;
    }
    uint64_t hash = hash_pair(hash_pair(parent, map_key(key.line_offset, key.discriminator)),
                              hash_bytes(name, strlen(name)));
    struct hash_probe probe = hash_index_probe(&profile->index, hash);
    while (hash_probe_next(&probe)) {
        const struct sample_node *node = &profile->nodes.items[probe.row];
        if (node->parent == parent && node->line_offset == key.line_offset &&
            node->discriminator == key.discriminator && strcmp(node->name, name) == 0)
            return probe.row;
    }
    uint32_t id = (uint32_t)profile->nodes.count;
    hash_index_add(&profile->index, hash, id);
    vector_push(&profile->nodes, key);
    vector_push(&profile->nodes.items[parent].children, id);
    return id;
}

/* Fills in the builder's place. Gives the outermost function there, or NULL. */
static const char *look_up(struct builder *builder, uint64_t address)
{
    struct source_place *place = &builder->place;
    if (!binary_source_at(builder->counts->binary, address, place))
        return NULL;
    const struct source_function *function = place->frames[place->depth - 1].function;
    return function && *function->name ? function->name : NULL;
}

/* Adds `bytes` to each function at the builder's place. Gives its line, or NULL if it has none. */
static struct sample_node *descend(struct builder *builder, uint64_t bytes)
{
    struct sample_profile *profile = builder->profile;
    const struct source_frame *frames = builder->place.frames, *caller = NULL;
    uint32_t id = 0;
    for (size_t i = builder->place.depth; i--; caller = &frames[i]) {
        id = intern_node(profile, id, caller, frames[i].function->name);
        profile->nodes.items[id].count += bytes;
    }
    if (!frames[0].line)
        return NULL;
    id = intern_node(profile, id, frames, "");
    return &profile->nodes.items[id];
}

/* A line ran as often as its busiest instruction. */
static void add_code(struct builder *builder, struct address_range range)
{
    const struct code_counts *counts = builder->counts;
    size_t next = code_counts_find(counts, range.start);
    for (uint64_t address = range.start; address < range.end;) {
        bool is_known = look_up(builder, address);
        address = MIN(MAX(builder->place.extent.end, address + 1), range.end);
        uint64_t runs = 0, bytes = 0;
        for (; next < counts->instructions.count; next++) {
            const struct counted_instruction *instruction = &counts->instructions.items[next];
            if (instruction->address >= address)
                break;
            runs = MAX(runs, instruction->runs);
            bytes += instruction->runs * instruction->length;
        }
        struct sample_node *line = is_known ? descend(builder, bytes) : NULL;
        if (line)
            line->count =
                MAX(line->count, runs * duplication_factor(builder->place.frames[0].discriminator));
    }
}

static void add_callee(struct sample_node *line, const char *callee, uint64_t count)
{
    struct sampled_call *call = NULL;
    uint64_t all = count;
    vector_for_each(each, &line->calls) {
        all += each->count;
        call = strcmp(each->callee, callee) == 0 ? each : call;
    }
    call = call ?: vector_push(&line->calls, (struct sampled_call){callee});
    call->count += count;
    line->count = MAX(line->count, all); /* copies of one call add up */
}

/* A jump to a function's start is a tail call, unless it is that function's own loop. */
static void add_branch(struct builder *builder, const struct counted_branch *branch)
{
    struct binary *binary = builder->counts->binary;
    const struct symbol *symbol = binary_function_at(binary, branch->to);
    if (!symbol || symbol->address != branch->to || strstr(symbol->name, ".cold"))
        return;
    const struct counted_instruction *source = code_counts_at(builder->counts, branch->from);
    const char *callee = look_up(builder, branch->to);
    if (!callee || (source && !source->is_call && branch->from - symbol->address < symbol->size))
        return;
    uint32_t function = intern_node(builder->profile, 0, NULL, callee);
    builder->profile->nodes.items[function].entries += branch->count;
    struct sample_node *line = look_up(builder, branch->from) ? descend(builder, 0) : NULL;
    if (line)
        add_callee(line, callee, branch->count);
}

static int compare_calls(const void *first, const void *second)
{
    const struct sampled_call *a = first, *b = second;
    return COMPARE(b->count, a->count) ?: strcmp(a->callee, b->callee);
}

static int compare_children(const void *first, const void *second, void *nodes)
{
    const struct sample_node *a = (struct sample_node *)nodes + *(const uint32_t *)first;
    const struct sample_node *b = (struct sample_node *)nodes + *(const uint32_t *)second;
    if (!a->parent && a->count != b->count)
        return COMPARE(b->count, a->count);
    return COMPARE(*a->name != 0, *b->name != 0)
               ?: COMPARE(a->line_offset, b->line_offset)
               ?: COMPARE(a->discriminator, b->discriminator) ?: strcmp(a->name, b->name);
}

void sample_profile_build(const struct code_counts *counts, struct sample_profile *profile)
{
    *profile = (struct sample_profile){0};
    vector_push(&profile->nodes, (struct sample_node){.name = ""});
    AUTO_FREE struct builder *builder = MEMORY_NEW(struct builder);
    builder->counts = counts;
    builder->profile = profile;
    uint64_t done = 0;
    vector_for_each(instruction, &counts->instructions) {
        if (instruction->address < done)
            continue;
        const struct symbol *symbol = binary_function_at(counts->binary, instruction->address);
        struct address_range range = {instruction->address, instruction->address + 1};
        if (symbol)
            range = (struct address_range){MAX(symbol->address, done),
                                           MAX(symbol->address + symbol->size, range.end)};
        add_code(builder, range);
        done = range.end;
    }
    vector_for_each(branch, &counts->branches)
        add_branch(builder, branch);
    vector_for_each(node, &profile->nodes) {
        vector_sort(&node->calls, compare_calls);
        if (node->children.count)
            qsort_r(node->children.items, node->children.count, sizeof(uint32_t), compare_children,
                    profile->nodes.items);
    }
}

void sample_profile_deinit(struct sample_profile *profile)
{
    vector_for_each(node, &profile->nodes) {
        vector_deinit(&node->calls);
        vector_deinit(&node->children);
    }
    vector_deinit(&profile->nodes);
    hash_index_deinit(&profile->index);
}
