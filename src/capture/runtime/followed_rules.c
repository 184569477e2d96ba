#include "capture/runtime/followed_rules.h"

#include "base/memory.h"
#include "unwind/code_flow.h"
#include <string.h>

enum {
    RULE_LIMIT = 1 << 16 /* then all are dropped */
};

struct findings {
    uint8_t instruction[ARCH_LONGEST_INSTRUCTION];
    bool has_read_stack; /* so the rule may hold for this moment only */
};

struct follower {
    struct memory_cache *memory;
    const struct generated_function *function;
    struct frame_state *state;
    struct findings *findings;
};

void followed_rules_deinit(struct followed_rules *rules)
{
    map_for_each(entry, &rules->by_place)
        free(entry->pointer);
    map_deinit(&rules->by_place);
}

static const uint8_t *bytes_at(const void *context, uint64_t address, size_t *available)
{
    const struct follower *follower = context;
    uint8_t *bytes = follower->findings->instruction;
    *available = ARCH_LONGEST_INSTRUCTION;
    return memory_cache_read(follower->memory, address, bytes, *available) ? bytes : NULL;
}

static bool is_tail_call(const void *context, uint64_t address, uint64_t target)
{
    const struct address_range *range = &((const struct follower *)context)->function->range;
    return target < range->start || target >= range->end;
}

static struct term load_stack_pointer(const void *context, struct term stored)
{
    const struct follower *follower = context;
    uint64_t base, loaded;
    follower->findings->has_read_stack = true;
    if (!frame_register(follower->state, stored.base, &base) ||
        !frame_read_word(follower->state, base + (uint64_t)stored.offset, &loaded))
        return (struct term){0};
    return term_of(TERM_VALUE, stored.base, (int64_t)(loaded - base));
}

static bool follow(const struct follower *follower, struct frame_rule *rule)
{
    const struct generated_function *function = follower->function;
    const struct arch *arch = follower->state->input->arch;
    struct code_view code = {arch,     code_reader_of(arch), bytes_at,
                             follower, is_tail_call,         load_stack_pointer};
    uint64_t pc = follower->state->registers.pc;
    if (function->frame_size > 0)
        return code_rule_from_next_calls(&code, pc, function->frame_size, rule);
    return (function->entry &&
            code_rule_from_entry(&code, function->entry, pc, arch->stack_pointer, rule)) ||
           code_rule_from_return(&code, (struct address_range){0}, pc, false, rule);
}

bool followed_rules_find(struct followed_rules *rules, struct memory_cache *memory,
                         const struct generated_function *function, struct frame_state *state,
                         struct frame_rule *rule)
{
    uint64_t place = hash_pair(state->registers.pc, function->version);
    const struct frame_rule *known = map_pointer(&rules->by_place, place);
    if (known) {
        memcpy(rule, known, rule_size(known));
        return true;
    }
    struct findings findings = {0};
    if (!follow(&(struct follower){memory, function, state, &findings}, rule))
        return false;
    if (rules->by_place.count >= RULE_LIMIT)
        followed_rules_deinit(rules);
    if (!findings.has_read_stack)
        map_add(&rules->by_place, place)->pointer = memory_copy(rule, rule_size(rule));
    return true;
}
