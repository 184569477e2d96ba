#include "unwind/code_flow.h"

#include "base/map.h"

enum {
    SLOT_LIMIT = 24,
    INSTRUCTION_LIMIT = 8192,
    EDGE_INSTRUCTIONS = 12,
    STRAIGHT_LIMIT = 24
};

struct stack_slot {
    struct term address, value;
};

/* The state at one point of a path, in terms of the registers where the search began. */
struct path {
    uint64_t address;
    struct term registers[ARCH_REGISTER_COUNT];
    struct stack_slot slots[SLOT_LIMIT];
    unsigned slot_count;
    bool just_called;
    /* A call that never returns is followed by the next function. That shows as padding or a
     * prologue after a call, and then a return with the stack pointer as it was at the call. */
    bool has_called, may_have_left;
    struct term stack_at_call;
};

struct code_search {
    const struct code_view *code;
    struct address_range function;
    VECTOR(struct path) waiting;
    struct map seen;
    bool is_straight; /* a path ends at any branch, and at what is not understood */
};

const struct code_reader *code_partial_reader_of(const struct arch *arch)
{
    static const struct code_reader *const readers[ISA_COUNT] = {
        [ISA_X86_64] = &x86_code_reader,      [ISA_I386] = &x86_code_reader,
        [ISA_AARCH64] = &aarch64_code_reader, [ISA_ARM] = &arm_code_reader,
        [ISA_THUMB] = &arm_code_reader,       [ISA_RISCV32] = &riscv_code_reader,
        [ISA_RISCV64] = &riscv_code_reader,
    };
    return readers[arch->isa];
}

const struct code_reader *code_reader_of(const struct arch *arch)
{
    const struct code_reader *reader = code_partial_reader_of(arch);
    return reader && reader->signal_rule ? reader : NULL;
}

bool code_decode(const struct code_view *code, uint64_t address, struct effects *effects)
{
    size_t available = 0;
    const uint8_t *bytes = code->bytes_at(code->context, address, &available);
    *effects = (struct effects){0};
    if (!bytes || !code->arch->decode(bytes, available, address, &effects->instruction))
        return false;
    if (code->reader)
        code->reader->describe(code->arch, bytes, effects);
    const struct instruction *instruction = &effects->instruction;
    if (code->is_tail_call && instruction->kind == INSTRUCTION_JUMP && !instruction->indirect &&
        !instruction->conditional)
        effects->is_tail_call = code->is_tail_call(code->context, address, instruction->target);
    return true;
}

static struct term untouched(unsigned number)
{
    return term_of(TERM_VALUE, number, 0);
}

static struct term path_register(const struct path *path, unsigned number)
{
    return number < ARCH_REGISTER_COUNT ? path->registers[number] : (struct term){0};
}

static struct term term_plus(struct term term, int64_t offset)
{
    if (!offset)
        return term;
    if (term.kind != TERM_VALUE || offset != (int32_t)offset)
        return (struct term){0};
    return term_of(TERM_VALUE, term.base, term.offset + offset);
}

static struct term path_load(const struct path *path, struct term address)
{
    if (address.kind != TERM_VALUE)
        return (struct term){0};
    for (unsigned i = 0; i < path->slot_count; i++)
        if (term_equal(path->slots[i].address, address))
            return path->slots[i].value;
    return term_of(TERM_STORED, address.base, address.offset);
}

static void path_store(struct path *path, struct term address, struct term value)
{
    if (address.kind != TERM_VALUE)
        return;
    for (unsigned i = 0; i < path->slot_count; i++) {
        if (term_equal(path->slots[i].address, address)) {
            path->slots[i].value = value;
            return;
        }
    }
    /* Prologues come first, so the slots that matter are kept. */
    if (path->slot_count < SLOT_LIMIT)
        path->slots[path->slot_count++] = (struct stack_slot){address, value};
}

static void path_apply(struct path *path, const struct arch *arch, const struct effect *effect)
{
    struct term operand = term_plus(path_register(path, effect->base), effect->offset);
    if (effect->kind == EFFECT_STORE)
        path_store(path, operand, path_register(path, effect->number));
    else if (effect->number < ARCH_REGISTER_COUNT)
        path->registers[effect->number] = effect->kind == EFFECT_SET    ? operand
                                          : effect->kind == EFFECT_LOAD ? path_load(path, operand)
                                                                        : (struct term){0};
    if (effect->kind == EFFECT_SET && effect->number == arch->stack_pointer && effect->offset < 0)
        path->may_have_left = true;
}

static void path_note_call(struct path *path, const struct arch *arch)
{
    path->just_called = true;
    if (!path->has_called) {
        path->has_called = true;
        path->may_have_left = false;
        path->stack_at_call = path->registers[arch->stack_pointer];
    }
}

static struct path *search_begin(struct code_search *search, uint64_t address)
{
    struct path *path = vector_push(&search->waiting, (struct path){.address = address});
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++)
        path->registers[number] = untouched(number);
    return path;
}

static void search_deinit(struct code_search *search)
{
    vector_deinit(&search->waiting);
    map_deinit(&search->seen);
}

enum outcome {
    PATH_GOES_ON,
    PATH_RETURNS,
    PATH_ENDS
};

static enum outcome search_step(struct code_search *search, struct path *path)
{
    const struct arch *arch = search->code->arch;
    struct effects effects;
    if (search->seen.count >= INSTRUCTION_LIMIT || map_at(&search->seen, path->address)->value++ ||
        !code_decode(search->code, path->address, &effects))
        return PATH_ENDS;
    const struct instruction *instruction = &effects.instruction;
    bool returns = instruction->kind == INSTRUCTION_RETURN || effects.is_tail_call;
    if (search->is_straight &&
        (effects.is_unknown || instruction->conditional || (instruction->kind && !returns) ||
         search->seen.count > STRAIGHT_LIMIT))
        return PATH_ENDS;
    for (unsigned i = 0; i < effects.count; i++) {
        path_apply(path, arch, &effects.list[i]);
        struct term *stack = &path->registers[arch->stack_pointer];
        if (stack->kind == TERM_STORED && search->code->load_stack_pointer)
            *stack = search->code->load_stack_pointer(search->code->context, *stack);
    }
    if (returns)
        return PATH_RETURNS;
    if (instruction->kind == INSTRUCTION_TRAP ||
        instruction->kind == INSTRUCTION_EXCEPTION_RETURN ||
        (instruction->kind == INSTRUCTION_JUMP && instruction->indirect))
        return PATH_ENDS;

    path->may_have_left |= path->just_called && effects.is_padding;
    path->just_called = false;
    if (instruction->kind == INSTRUCTION_CALL)
        path_note_call(path, arch);
    path->address += instruction->length;
    if (instruction->kind == INSTRUCTION_JUMP && instruction->conditional)
        vector_push(&search->waiting, *path)->address = instruction->target;
    else if (instruction->kind == INSTRUCTION_JUMP)
        path->address = instruction->target;
    else if (path->just_called && path->address == search->function.end)
        return PATH_ENDS;
    return PATH_GOES_ON;
}

static bool rule_at_return(const struct arch *arch, const struct path *path,
                           struct frame_rule *rule)
{
    struct term stack = path->registers[arch->stack_pointer];
    if (path->has_called && path->may_have_left && term_equal(stack, path->stack_at_call))
        return false;
    if (arch->link_register != ARCH_NO_REGISTER) {
        rule->pc = path->registers[arch->link_register];
        rule->cfa = stack;
    } else {
        rule->pc = path_load(path, stack);
        rule->cfa = term_of(rule->pc.kind == TERM_STORED ? TERM_VALUE : TERM_UNKNOWN, rule->pc.base,
                            (int64_t)rule->pc.offset + arch->word_size);
    }
    if (rule->pc.kind == TERM_UNKNOWN || rule->cfa.kind == TERM_UNKNOWN ||
        (rule->cfa.base == arch->stack_pointer && rule->cfa.offset < 0))
        return false;
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++)
        if (number != arch->stack_pointer && number != arch->link_register &&
            !term_equal(path->registers[number], untouched(number)))
            rule_change(rule, number, path->registers[number]);
    return true;
}

bool code_rule_from_return(const struct code_view *code, struct address_range function,
                           uint64_t address, bool after_call, struct frame_rule *rule)
{
    if (!code->reader || (after_call && address == function.end))
        return false;
    AUTO(search_deinit) struct code_search search = {.code = code, .function = function};
    struct path *first = search_begin(&search, address);
    if (after_call) {
        path_note_call(first, code->arch);
        if (code->arch->link_register != ARCH_NO_REGISTER)
            first->registers[code->arch->link_register] = (struct term){0};
    }
    while (search.waiting.count) {
        struct path path = search.waiting.items[--search.waiting.count];
        enum outcome outcome = PATH_GOES_ON;
        while (outcome == PATH_GOES_ON)
            outcome = search_step(&search, &path);
        if (outcome == PATH_RETURNS && rule_at_return(code->arch, &path, rule))
            return true;
    }
    return false;
}

static bool is_higher(struct term stack, struct term other)
{
    return stack.kind == TERM_VALUE && (stack.base != other.base || stack.offset > other.offset);
}

/* A few calls are made with registers pushed, which are popped before the next call or the
 * path's end. So this goes on until the stack is no higher than at the call before. */
static bool follow_to_whole_frame(struct code_search *search, struct path *path, int64_t size,
                                  struct frame_rule *rule)
{
    const struct arch *arch = search->code->arch;
    struct term whole = {.base = ARCH_NO_REGISTER}, frame_pointer = {0};
    for (enum outcome outcome = PATH_GOES_ON; outcome == PATH_GOES_ON;) {
        outcome = search_step(search, path);
        struct term stack = path->registers[arch->stack_pointer];
        if (outcome == PATH_GOES_ON && !path->just_called)
            continue;
        if (!is_higher(stack, whole) || (outcome == PATH_ENDS && !path->has_called))
            break;
        if (outcome == PATH_RETURNS)
            return rule_at_return(arch, path, rule);
        whole = stack;
        frame_pointer = path_load(path, term_plus(whole, size - 2 * (int64_t)arch->word_size));
    }
    if (whole.kind != TERM_VALUE)
        return false;
    rule->cfa = term_plus(whole, size);
    rule->pc = term_of(TERM_STORED, BASE_CFA, -arch->word_size);
    rule_change(rule, arch->frame_pointer, frame_pointer);
    return true;
}

bool code_rule_from_next_calls(const struct code_view *code, uint64_t address, int64_t size,
                               struct frame_rule *rule)
{
    AUTO(search_deinit) struct code_search search = {.code = code};
    search_begin(&search, address);
    while (search.waiting.count) {
        struct path path = search.waiting.items[--search.waiting.count];
        if (follow_to_whole_frame(&search, &path, size, rule))
            return true;
    }
    return false;
}

/* Where a register's value at the entry is now. `entry_cfa` is the CFA less the entry's sp. */
static struct term find_original(const struct arch *arch, const struct path *path, unsigned number,
                                 int64_t entry_cfa)
{
    for (const struct stack_slot *slot = path->slots; slot < path->slots + path->slot_count; slot++)
        if (slot->address.base == arch->stack_pointer && term_equal(slot->value, untouched(number)))
            return term_of(TERM_STORED, BASE_CFA, slot->address.offset - entry_cfa);
    return term_equal(path->registers[number], untouched(number)) ? untouched(number)
                                                                  : (struct term){0};
}

static bool rule_since_entry(const struct arch *arch, const struct path *path, unsigned base,
                             struct frame_rule *rule)
{
    bool linked = arch->link_register != ARCH_NO_REGISTER;
    int64_t entry_cfa = linked ? 0 : arch->word_size;
    const unsigned bases[] = {arch->frame_pointer, arch->stack_pointer, base};
    rule->cfa = (struct term){0};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        struct term now = path_register(path, bases[i]);
        if (now.kind == TERM_VALUE && now.base == arch->stack_pointer)
            rule->cfa = term_of(TERM_VALUE, bases[i], entry_cfa - now.offset);
    }
    rule->pc = linked ? find_original(arch, path, arch->link_register, entry_cfa)
                      : term_of(TERM_STORED, BASE_CFA, -entry_cfa);
    if (rule->cfa.kind == TERM_UNKNOWN || rule->pc.kind == TERM_UNKNOWN)
        return false;
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++) {
        struct term original = find_original(arch, path, number, entry_cfa);
        if (number != arch->stack_pointer && number != arch->link_register &&
            !term_equal(original, untouched(number)))
            rule_change(rule, number, original);
    }
    return true;
}

bool code_rule_from_entry(const struct code_view *code, uint64_t entry, uint64_t address,
                          unsigned base, struct frame_rule *rule)
{
    if (!code->reader)
        return false;
    AUTO(search_deinit) struct code_search search = {.code = code};
    search_begin(&search, entry);
    while (search.waiting.count) {
        struct path path = search.waiting.items[--search.waiting.count];
        while (path.address != address && search_step(&search, &path) == PATH_GOES_ON)
            continue;
        if (path.address == address)
            return rule_since_entry(code->arch, &path, base, rule);
    }
    return false;
}

bool code_rule_in_prologue_or_epilogue(const struct code_view *code, uint64_t entry,
                                       uint64_t address, struct frame_rule *rule)
{
    AUTO(search_deinit) struct code_search search = {.code = code, .is_straight = true};
    struct path path = *search_begin(&search, entry);
    while (path.address != address && search_step(&search, &path) == PATH_GOES_ON)
        continue;
    if (path.address == address)
        return rule_since_entry(code->arch, &path, code->arch->stack_pointer, rule);
    map_clear(&search.seen);
    path = *search_begin(&search, address);
    enum outcome outcome = PATH_GOES_ON;
    while (outcome == PATH_GOES_ON)
        outcome = search_step(&search, &path);
    return outcome == PATH_RETURNS && rule_at_return(code->arch, &path, rule);
}

/* Whether the frame pointer now points at its own old value, with the return address above. */
static bool rule_at_new_frame(const struct arch *arch, const struct path *path,
                              struct frame_rule *rule)
{
    struct term frame = path->registers[arch->frame_pointer];
    if (frame.kind != TERM_VALUE || frame.base != arch->stack_pointer)
        return false;
    rule->pc = path_load(path, term_plus(frame, arch->word_size));
    rule->cfa = term_plus(frame, 2 * (int64_t)arch->word_size);
    rule_change(rule, arch->frame_pointer, path_load(path, frame));
    return true;
}

bool code_rule_near_edge(const struct code_view *code, uint64_t address, struct frame_rule *rule)
{
    AUTO(search_deinit) struct code_search search = {.code = code};
    struct path path = *search_begin(&search, address);
    for (unsigned count = 0; count < EDGE_INSTRUCTIONS && !path.has_called; count++) {
        enum outcome outcome = search_step(&search, &path);
        if (outcome != PATH_GOES_ON)
            return outcome == PATH_RETURNS && rule_at_return(code->arch, &path, rule);
        if (rule_at_new_frame(code->arch, &path, rule))
            return true;
    }
    return false;
}
