#include "unwind/landmarks.h"

enum {
    LONGEST_CALL = 8,
    STUB_INSTRUCTIONS = 32,
    HANDLER_SIZE_LIMIT = 1 << 16,
    LONGEST_SWITCH = 512 /* bytes */
};

bool landmark_follows_call(const struct code_view *code, uint64_t address)
{
    for (unsigned length = 2; length <= LONGEST_CALL && length <= address; length++) {
        size_t available = 0;
        const uint8_t *bytes = code->bytes_at(code->context, address - length, &available);
        struct instruction instruction;
        if (bytes && available >= length &&
            code->arch->decode(bytes, length, address - length, &instruction) &&
            instruction.length == length && instruction.kind == INSTRUCTION_CALL)
            return true;
    }
    return false;
}

uint64_t landmark_called_through(const struct code_view *code, uint64_t address)
{
    uint64_t registers = 0;
    struct effects effects;
    for (unsigned length = 2; length <= LONGEST_CALL && length <= address; length++)
        if (code_decode(code, address - length, &effects) && effects.instruction.length == length)
            registers |= effects.called_through;
    return registers;
}

static bool goes_straight_on(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_PLAIN || instruction->kind == INSTRUCTION_CALL;
}

bool landmark_is_process_entry(const struct code_view *code, uint64_t entry, uint64_t address)
{
    struct effects effects;
    for (unsigned count = 0; count < STUB_INSTRUCTIONS && entry <= address; count++) {
        if (!code_decode(code, entry, &effects))
            return false;
        entry += effects.instruction.length;
        if (address < entry)
            return true;
        if (!goes_straight_on(&effects.instruction))
            return false;
    }
    return false;
}

bool landmark_is_thread_entry(const struct code_view *code, uint64_t address)
{
    struct effects effects;
    bool after_system_call = false;
    if (!landmark_follows_call(code, address))
        return false;
    for (unsigned count = 0; count < STUB_INSTRUCTIONS && code_decode(code, address, &effects);
         count++) {
        if (after_system_call)
            return effects.instruction.kind == INSTRUCTION_TRAP;
        after_system_call = effects.instruction.kind == INSTRUCTION_SYSTEM_CALL;
        if (!after_system_call && effects.instruction.kind != INSTRUCTION_PLAIN)
            return false;
        address += effects.instruction.length;
    }
    return false;
}

static bool has_effect_on_stack(const struct code_view *code, const struct effects *effects,
                                enum effect_kind kind)
{
    for (const struct effect *effect = effects->list; effect < effects->list + effects->count;
         effect++)
        if (effect->kind == kind &&
            (kind == EFFECT_STORE ? effect->base : effect->number) == code->arch->stack_pointer)
            return true;
    return false;
}

bool landmark_is_between_stacks(const struct code_view *code, struct address_range function,
                                uint64_t address)
{
    struct effects effects;
    bool has_switched = false;
    if (function.end - function.start > LONGEST_SWITCH)
        return false;
    for (uint64_t at = function.start;
         at < function.end && (at < address || has_switched) && code_decode(code, at, &effects);
         at += effects.instruction.length) {
        bool pushes = has_effect_on_stack(code, &effects, EFFECT_STORE);
        if (at >= address && pushes)
            return true;
        if (has_effect_on_stack(code, &effects, EFFECT_LOAD))
            has_switched = true;
        else if (pushes || has_effect_on_stack(code, &effects, EFFECT_SET) ||
                 (effects.instruction.kind != INSTRUCTION_PLAIN &&
                  !effects.instruction.conditional))
            has_switched = false;
    }
    return false;
}

/* glibc's on AArch64 only jumps: mov x0, x19; cbnz x0, setcontext; b exit. A nop may come first. */
static bool is_aarch64_context_stub(const struct code_view *code, uint64_t address)
{
    size_t available = 0;
    const uint8_t *bytes = code->bytes_at(code->context, address, &available);
    if (code->arch->isa != ISA_AARCH64 || !bytes)
        return false;
    struct cursor cursor = cursor_over(bytes, available);
    uint32_t move = cursor_u32(&cursor);
    if ((move & 0xfffff01f) == 0xd503201f) /* nop, or bti */
        move = cursor_u32(&cursor);
    uint32_t test = cursor_u32(&cursor), jump = cursor_u32(&cursor);
    return move == 0xaa1303e0 && (test & 0xff00001f) == 0xb5000000 && jump >> 26 == 5;
}

bool landmark_is_coroutine_entry(const struct code_view *code, uint64_t address)
{
    if (is_aarch64_context_stub(code, address))
        return true;
    struct effects effects;
    bool has_called = false;
    for (unsigned count = 0; count < STUB_INSTRUCTIONS && code_decode(code, address, &effects);
         count++) {
        const struct instruction *instruction = &effects.instruction;
        if (instruction->kind == INSTRUCTION_TRAP || (has_called && effects.is_padding))
            return count > 0;
        bool jumps = instruction->kind == INSTRUCTION_JUMP && !instruction->indirect;
        if (!goes_straight_on(instruction) && !jumps)
            return false;
        /* A stub makes no frame of its own, as a function whose address lies on a stack would. */
        for (unsigned i = 0; i < effects.count && !has_called; i++)
            if (effects.list[i].kind == EFFECT_STORE)
                return false;
        has_called |= instruction->kind == INSTRUCTION_CALL;
        address = jumps && !instruction->conditional ? instruction->target
                                                     : address + instruction->length;
    }
    return false;
}

bool landmark_only_handles_exceptions(const struct binary *binary, const struct symbol *function)
{
    size_t size = 0;
    const uint8_t *bytes = binary_bytes_at(binary, function->address, &size);
    const struct arch *arch = arch_of_isa(function->thumb ? ISA_THUMB : binary_info(binary)->isa);
    struct instruction instruction;
    bool handles = false;
    size = bytes ? MIN(MIN(size, function->size), HANDLER_SIZE_LIMIT) : 0;
    for (size_t i = 0;
         i < size && arch->decode(bytes + i, size - i, function->address + i, &instruction);
         i += instruction.length) {
        if (instruction.kind == INSTRUCTION_RETURN)
            return false;
        handles |= instruction.kind == INSTRUCTION_EXCEPTION_RETURN;
    }
    return handles;
}
