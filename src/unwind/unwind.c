#include "unwind/unwind.h"

#include "base/memory.h"
#include "unwind/frame_state.h"
#include "unwind/rulebook.h"

#include <string.h>

enum {
    RECENT_REGIONS = 4,
    /* Steps that do not move up the stack: signals, changes of stack, and leaves with no frame. */
    SIDEWAYS_STEP_LIMIT = 64,
    ENTRY_SEARCH_WORDS = 48,
};

/* A frame pointer further than this above the stack pointer is some other value. */
#define LARGEST_FRAME (UINT64_C(8) << 20)
/* AArch64 signs return addresses in the bits above these. */
#define AARCH64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct region {
    struct unwind_code code;
    struct rulebook *book; /* NULL for code with no file */
};

struct unwinder {
    struct frame_state state;
    const struct arch *arch;
    const struct code_finder *finder;
    unwind_frame_vector *frames;
    /* Of this walk only, since mappings change. */
    struct region recent[RECENT_REGIONS];
    unsigned region_count;
    /* The frame that `state` describes, which is the last of `frames`. */
    struct region region;
    const struct frame_rule *rule;
    bool is_return;
};

static const struct frame_rule no_rule = {RULE_NONE};

struct unwinder *unwinder_create(void)
{
    return MEMORY_NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    free(unwinder);
}

static const struct region *find_region(struct unwinder *unwinder, uint64_t address)
{
    for (unsigned i = 0; i < MIN(unwinder->region_count, RECENT_REGIONS); i++)
        if (address >= unwinder->recent[i].code.start && address < unwinder->recent[i].code.end)
            return &unwinder->recent[i];
    struct unwind_code code;
    if (!unwinder->finder->find(unwinder->finder->context, address, &code))
        return NULL;
    struct region *region = &unwinder->recent[unwinder->region_count++ % RECENT_REGIONS];
    *region = (struct region){code, code.binary ? rulebook_of(code.binary) : NULL};
    return region;
}

static uint64_t code_address(const struct arch *arch, uint64_t value)
{
    if (arch->isa == ISA_AARCH64)
        return value >> 55 & 1 ? value | ~AARCH64_ADDRESS_MASK : value & AARCH64_ADDRESS_MASK;
    return arch->isa == ISA_ARM || arch->isa == ISA_THUMB ? value & ~UINT64_C(1) : value;
}

/* Adds the frame at `pc` and makes it the current one. False if no code is there. */
static bool enter_frame(struct unwinder *unwinder, uint64_t pc, bool is_return)
{
    const struct region *region = find_region(unwinder, pc - is_return);
    if (!region && is_return) /* a planted address may be the first of its mapping */
        region = find_region(unwinder, pc);
    if (!region)
        return frame_fail(&unwinder->state, STACK_NO_CODE);
    const struct unwind_code *code = &region->code;
    unwinder->region = *region;
    unwinder->is_return = is_return;
    unwinder->rule =
        region->book ? rulebook_find(region->book, pc - code->bias, is_return) : &no_rule;
    /* A stub that nothing called is named by its own address, not by whatever lies before it. */
    uint8_t flags = unwinder->rule->flags;
    bool is_planted = flags & (RULE_SIGNAL | RULE_PLANTED);
    vector_push(
        unwinder->frames,
        (struct unwind_frame){pc, unwinder->state.registers.values[unwinder->arch->stack_pointer],
                              code->bias, code->tag, is_return && !is_planted});
    return true;
}

/* Whether a word can be a return address. Code with no file cannot be looked at. */
static bool can_return_to(struct unwinder *unwinder, uint64_t value)
{
    uint64_t pc = code_address(unwinder->arch, value);
    const struct region *region = find_region(unwinder, pc);
    return region &&
           (!region->book || rulebook_can_return_to(region->book, pc - region->code.bias));
}

static bool evaluate_expression(struct unwinder *unwinder, const struct frame_rule *rule,
                                struct term term, const uint64_t *cfa, uint64_t *value)
{
    struct frame_state *state = &unwinder->state;
    struct cursor expression = rulebook_expression(unwinder->region.book, rule, term);
    return frame_evaluate(state, expression, cfa, value) &&
           (term.kind == TERM_VALUE_EXPRESSION || frame_read_word(state, *value, value));
}

/* On failing to read memory it leaves the address in `value`. */
static inline bool evaluate(struct unwinder *unwinder, const struct frame_rule *rule,
                            struct term term, const uint64_t *cfa, uint64_t *value)
{
    struct frame_state *state = &unwinder->state;
    if (UNLIKELY(term.kind == TERM_UNKNOWN))
        return frame_fail(state, STACK_NO_REGISTER);
    if (UNLIKELY(term.kind >= TERM_VALUE_EXPRESSION))
        return evaluate_expression(unwinder, rule, term, cfa, value);
    if (term.base == BASE_CFA && cfa)
        *value = *cfa;
    else if (!frame_register(state, term.base, value))
        return false;
    *value = (*value + (uint64_t)term.offset) & state->word_mask;
    return term.kind == TERM_VALUE || frame_read_word(state, *value, value);
}

static void set_register(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* After a step by the frame pointer on AArch64, the stack pointer is not known. The caller's frame
 * pointer is, and points at the place where its rule says that it saved the next one. */
static bool cfa_from_frame_pointer(struct unwinder *unwinder, const struct frame_rule *rule,
                                   uint64_t *cfa)
{
    const struct arch *arch = unwinder->arch;
    const struct term *saved = rule_find(rule, arch->frame_pointer);
    if (frame_knows(&unwinder->state, arch->stack_pointer) || !saved ||
        saved->kind != TERM_STORED || saved->base != BASE_CFA ||
        !frame_register(&unwinder->state, arch->frame_pointer, cfa))
        return false;
    *cfa -= (uint64_t)saved->offset;
    return true;
}

/* An epilogue's rules go on naming the slots that it has popped, which no copy of a stack holds. */
static bool was_popped(const struct unwinder *unwinder, uint64_t address)
{
    uint64_t below = unwinder->state.registers.values[unwinder->arch->stack_pointer] - address;
    return !unwinder->is_return && below - 1 < 4096;
}

/* Moves the state to the caller's, or fails and leaves it as it was. With `to_code`, it fails
 * unless the caller's pc is in code. */
static bool apply_rule(struct unwinder *unwinder, const struct frame_rule *rule, bool to_code)
{
    const struct arch *arch = unwinder->arch;
    struct registers *registers = &unwinder->state.registers;
    uint64_t cfa = 0, pc = 0, values[ARCH_REGISTER_COUNT], known = registers->known;
    if (!evaluate(unwinder, rule, rule->cfa, NULL, &cfa) &&
        !cfa_from_frame_pointer(unwinder, rule, &cfa))
        return false;
    if (!evaluate(unwinder, rule, rule->pc, &cfa, &pc))
        return false;
    if (!(rule->flags & RULE_TRUSTED) && !can_return_to(unwinder, pc))
        return frame_fail(&unwinder->state, STACK_NO_RULE);
    if (to_code && !find_region(unwinder, code_address(arch, pc)))
        return frame_fail(&unwinder->state, STACK_NO_CODE);

    if (arch->link_register != ARCH_NO_REGISTER)
        known &= ~(UINT64_C(1) << arch->link_register);
    for (unsigned i = 0; i < rule->changed_count; i++) {
        struct term term = rule->changed[i];
        values[i] = 0;
        if (LIKELY(evaluate(unwinder, rule, term, &cfa, &values[i])))
            known |= UINT64_C(1) << term.number;
        else if (term.kind != TERM_UNKNOWN && was_popped(unwinder, values[i]))
            values[i] = registers->values[term.number];
        else
            known &= ~(UINT64_C(1) << term.number);
    }
    registers->values[arch->stack_pointer] = cfa;
    for (unsigned i = 0; i < rule->changed_count; i++)
        registers->values[rule->changed[i].number] = values[i];
    registers->known = known | UINT64_C(1) << arch->stack_pointer;
    registers->pc = pc;
    return true;
}

/* The same for a RULE_PLAIN whose words are all in the copy, with one check of their bounds. */
static inline bool apply_plain_rule(struct unwinder *unwinder, const struct frame_rule *rule)
{
    const struct unwind_input *input = unwinder->state.input;
    const struct arch *arch = unwinder->arch;
    struct registers *registers = &unwinder->state.registers;
    if (!frame_knows(&unwinder->state, rule->cfa.base))
        return false;
    uint64_t cfa = registers->values[rule->cfa.base] + (uint64_t)rule->cfa.offset, pc = 0;
    uint64_t offset = cfa - input->stack_address;
    if (offset < PLAIN_RULE_REACH || offset > input->stack_size)
        return false;
    const uint8_t *top = input->stack + offset;
    memcpy(&pc, top + rule->pc.offset, sizeof(pc));
    if (!find_region(unwinder, code_address(arch, pc)))
        return false;
    uint64_t known = registers->known | UINT64_C(1) << arch->stack_pointer;
    if (arch->link_register != ARCH_NO_REGISTER)
        known &= ~(UINT64_C(1) << arch->link_register);
    for (const struct term *term = rule->changed; term < rule->changed + rule->changed_count;
         term++) {
        memcpy(&registers->values[term->number], top + term->offset, sizeof(uint64_t));
        known |= UINT64_C(1) << term->number;
    }
    registers->values[arch->stack_pointer] = cfa;
    registers->known = known;
    registers->pc = pc;
    return true;
}

/* Tries the rule that another of the rulebook's lookups gives for this frame. */
static bool apply_other_rule(struct unwinder *unwinder, __typeof__(rulebook_find) *find)
{
    const struct region *region = &unwinder->region;
    const struct frame_rule *rule =
        find(region->book, unwinder->state.registers.pc - region->code.bias, unwinder->is_return);
    return rule->origin != RULE_NONE && apply_rule(unwinder, rule, true);
}

/* A C library's code around main() never returns, and may have no rule. If the nearest return
 * address above it is a stack's entry, then no frame lies between, and that is its caller. */
static bool step_to_entry(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct arch *arch = unwinder->arch;
    uint64_t address = 0, value = 0;
    if (!unwinder->region.book || arch->link_register != ARCH_NO_REGISTER ||
        !frame_register(state, arch->stack_pointer, &address))
        return false;
    for (unsigned i = 0; i < ENTRY_SEARCH_WORDS && frame_read_word(state, address, &value); i++) {
        address += arch->word_size;
        if (!can_return_to(unwinder, value))
            continue;
        const struct region *region = find_region(unwinder, value);
        if (!region || !region->book ||
            !(rulebook_find(region->book, value - region->code.bias, true)->flags & RULE_OUTERMOST))
            return false;
        state->registers.pc = value;
        set_register(&state->registers, arch->stack_pointer, address);
        return true;
    }
    return false;
}

/* On these the frame pointer points at the caller's frame pointer, with the return address above.
 */
static bool has_frame_records(const struct arch *arch)
{
    return arch->isa == ISA_X86_64 || arch->isa == ISA_I386 || arch->isa == ISA_AARCH64;
}

static bool step_by_frame_pointer(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct arch *arch = unwinder->arch;
    uint64_t frame = 0, next = 0, pc = 0;
    uint64_t stack = state->registers.values[arch->stack_pointer];
    if (!has_frame_records(arch) || !frame_register(state, arch->frame_pointer, &frame) ||
        frame % arch->word_size ||
        (frame - stack > LARGEST_FRAME && !(unwinder->rule->flags & RULE_FRAME_POINTER)))
        return frame_fail(state, STACK_NO_RULE);
    if (!frame_read_word(state, frame, &next) ||
        !frame_read_word(state, frame + arch->word_size, &pc))
        return false;
    if (!can_return_to(unwinder, pc))
        return frame_fail(state, STACK_NO_RULE);
    state->registers.pc = pc;
    state->registers.known = 0;
    set_register(&state->registers, arch->frame_pointer, next);
    set_register(&state->registers, arch->stack_pointer, frame + 2 * (uint64_t)arch->word_size);
    if (arch->isa == ISA_AARCH64) /* the record may lie anywhere in its frame */
        state->registers.known &= ~(UINT64_C(1) << arch->stack_pointer);
    return true;
}

static bool ran_out_of_copy(enum stack_end reason)
{
    return reason == STACK_COPY_ENDED || reason == STACK_OTHER_STACK;
}

static bool step(struct unwinder *unwinder)
{
    const struct frame_rule *rule = unwinder->rule;
    struct frame_state *state = &unwinder->state;
    if (LIKELY(rule->flags & RULE_PLAIN && apply_plain_rule(unwinder, rule)))
        return true;
    if (rule->origin == RULE_BAD)
        return frame_fail(state, STACK_BAD_RULE);
    if (LIKELY(rule->origin != RULE_NONE)) {
        if (LIKELY(apply_rule(unwinder, rule, true)))
            return true;
        if (state->failure == STACK_NO_CODE) /* the rule is wrong, or has found a marker */
            return apply_other_rule(unwinder, rulebook_find_by_code) ||
                   apply_rule(unwinder, rule, false);
        if (state->failure == STACK_NO_REGISTER)
            return apply_other_rule(unwinder, rulebook_find_by_prologue) ||
                   frame_fail(state, STACK_NO_REGISTER);
        if (rule->origin != RULE_FROM_CODE || ran_out_of_copy(state->failure))
            return false;
    }
    return (!(rule->flags & RULE_FRAME_POINTER) && step_to_entry(unwinder)) ||
           step_by_frame_pointer(unwinder);
}

/* The place in the kernel's chain of the return address that lies above the current frame pointer,
 * found by going the kernel's way through the copy. 0 if the kernel did not come this way. */
static size_t find_in_chain(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct unwind_input *input = state->input;
    unsigned number = unwinder->arch->frame_pointer;
    if (!has_frame_records(unwinder->arch) || !frame_knows(state, number))
        return 0;
    uint64_t frame = input->registers.values[number];
    for (size_t position = 1; position < input->chain_count; position++) {
        if (frame == state->registers.values[number])
            return position;
        if (!frame_read_word(state, frame, &frame))
            break;
    }
    return 0;
}

/* Goes on beyond the copy, for as long as each frame is known to keep a frame pointer. */
static enum stack_end follow_chain(struct unwinder *unwinder, enum stack_end reason)
{
    const struct unwind_input *input = unwinder->state.input;
    for (size_t position = find_in_chain(unwinder); position && position < input->chain_count;
         position++) {
        uint64_t pc = code_address(unwinder->arch, input->chain[position]);
        if (unwinder->region.book && !(unwinder->rule->flags & RULE_FRAME_POINTER))
            break;
        if (!can_return_to(unwinder, pc) || !enter_frame(unwinder, pc, true))
            break;
        if (unwinder->rule->flags & RULE_OUTERMOST)
            return STACK_COMPLETE;
    }
    return reason;
}

static enum stack_end walk(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    const struct unwind_input *input = state->input;
    const uint64_t *stack_pointer = &state->registers.values[unwinder->arch->stack_pointer];
    unsigned sideways = 0;
    while (!(unwinder->rule->flags & RULE_OUTERMOST)) {
        uint64_t stack_before = *stack_pointer;
        if (unwinder->frames->count >= UNWIND_FRAME_LIMIT)
            return STACK_TOO_DEEP;
        if (!step(unwinder))
            return ran_out_of_copy(state->failure) ? follow_chain(unwinder, state->failure)
                                                   : state->failure;
        if (*stack_pointer <= stack_before && ++sideways > SIDEWAYS_STEP_LIMIT)
            return STACK_BAD_RULE;
        bool interrupted = unwinder->rule->flags & RULE_SIGNAL;
        if (input->cross_exception && input->cross_exception(input->context, &state->registers))
            interrupted = true;
        /* The other way to mark a stack's end, which coroutine libraries use. */
        if (!state->registers.pc && !interrupted)
            return STACK_COMPLETE;
        state->registers.pc = code_address(unwinder->arch, state->registers.pc);
        if (!enter_frame(unwinder, state->registers.pc, !interrupted))
            return STACK_NO_CODE;
    }
    return STACK_COMPLETE;
}

enum stack_end unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input,
                             const struct code_finder *finder, unwind_frame_vector *frames)
{
    unwinder->state = (struct frame_state){
        .input = input,
        .registers = input->registers,
        .word_mask = input->arch->word_size == 4 ? UINT32_MAX : UINT64_MAX,
    };
    unwinder->arch = input->arch;
    unwinder->finder = finder;
    unwinder->frames = frames;
    unwinder->region_count = 0;
    frames->count = 0;
    uint64_t pc = unwinder->state.registers.pc = code_address(input->arch, input->registers.pc);
    if (enter_frame(unwinder, pc, input->pc_is_return))
        return walk(unwinder);
    vector_push(frames, (struct unwind_frame){
                            .pc = pc,
                            .stack_pointer = input->registers.values[input->arch->stack_pointer],
                            .is_return = input->pc_is_return});
    return STACK_NO_CODE;
}
