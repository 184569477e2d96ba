#include "unwind/frame_state.h"

#include <dwarf.h>

enum {
    STACK_LIMIT = 32,
    STEP_LIMIT = 256
};

bool frame_read(struct frame_state *state, uint64_t address, size_t size, uint64_t *value)
{
    const struct unwind_input *input = state->input;
    uint64_t offset = address - input->stack_address;
    uint8_t fetched[sizeof(*value)];
    const uint8_t *bytes = fetched;
    if (offset < input->stack_size && input->stack_size - offset >= size)
        bytes = input->stack + offset;
    else if (!input->read)
        return frame_fail(state, offset < UNWIND_SAME_STACK_DISTANCE ? STACK_COPY_ENDED
                                                                     : STACK_OTHER_STACK);
    else if (!input->read(input->context, address, fetched, size))
        return frame_fail(state, STACK_UNREADABLE);
    struct cursor cursor = cursor_over(bytes, size);
    cursor.big_endian = input->big_endian;
    *value = cursor_number(&cursor, size);
    return true;
}

struct machine {
    struct frame_state *state;
    struct cursor code;
    const uint8_t *first; /* of the code */
    uint64_t stack[STACK_LIMIT];
    unsigned depth;
};

/* A fault of the expression's own fails its cursor, which is checked at the end. */
static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_LIMIT)
        cursor_fail(&machine->code);
    else
        machine->stack[machine->depth++] = value & machine->state->word_mask;
}

static uint64_t peek(struct machine *machine, unsigned from_top)
{
    if (from_top < machine->depth)
        return machine->stack[machine->depth - 1 - from_top];
    cursor_fail(&machine->code);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static int64_t sign_extend(uint64_t value, size_t size)
{
    unsigned shift = 64 - 8 * (unsigned)size;
    return (int64_t)(value << shift) >> shift;
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t a, uint64_t b)
{
    size_t word = machine->state->input->arch->word_size;
    int64_t signed_a = sign_extend(a, word), signed_b = sign_extend(b, word);
    /* clang-format off */
    switch (opcode) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return (uint64_t)(signed_a >> MIN(b, 63));
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    default: break;
    }
    /* clang-format on */
    if (opcode == DW_OP_mod && b)
        return a % b;
    if (opcode == DW_OP_div && signed_b)
        return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    cursor_fail(&machine->code);
    return 0;
}

static void branch(struct machine *machine, bool taken)
{
    struct cursor *code = &machine->code;
    int16_t distance = (int16_t)cursor_u16(code);
    if (!taken || code->failed)
        return;
    if (distance < machine->first - code->next || distance > code->end - code->next)
        cursor_fail(code);
    else
        code->next += distance;
}

static bool push_register(struct machine *machine, uint64_t number)
{
    struct frame_state *state = machine->state;
    enum isa isa = state->input->arch->isa;
    /* The rules of a PLT look at the pc, under the number of the return address. */
    bool is_pc = (isa == ISA_X86_64 && number == 16) || (isa == ISA_I386 && number == 8);
    uint64_t value = state->registers.pc;
    if (!is_pc && !frame_register(state, number, &value))
        return false;
    push(machine, value + (uint64_t)cursor_sleb(&machine->code));
    return true;
}

static bool dereference(struct machine *machine, size_t size)
{
    uint64_t address = pop(machine), value = 0;
    if (!size || size > sizeof(value) || machine->code.failed)
        return frame_fail(machine->state, STACK_BAD_RULE);
    if (!frame_read(machine->state, address, size, &value))
        return false;
    push(machine, value);
    return true;
}

/* Moves the top of the stack beneath the `count` - 1 entries under it. */
static void rotate(struct machine *machine, unsigned count)
{
    if (count > machine->depth) {
        cursor_fail(&machine->code);
        return;
    }
    uint64_t *entries = machine->stack + machine->depth - count, top = entries[count - 1];
    for (unsigned i = count - 1; i > 0; i--)
        entries[i] = entries[i - 1];
    entries[0] = top;
}

static void run_constant(struct machine *machine, uint8_t opcode)
{
    unsigned form = opcode - DW_OP_const1u; /* 1u 1s 2u 2s 4u 4s 8u 8s */
    size_t size = (size_t)1 << (form / 2);
    uint64_t value = cursor_number(&machine->code, size);
    push(machine, form % 2 ? (uint64_t)sign_extend(value, size) : value);
}

static bool run_operation(struct machine *machine)
{
    struct cursor *code = &machine->code;
    size_t word = machine->state->input->arch->word_size;
    uint8_t opcode = cursor_u8(code);
    uint64_t top = 0;
    /* clang-format off */
    switch (opcode) {
    case DW_OP_breg0 ... DW_OP_breg31: return push_register(machine, opcode - DW_OP_breg0);
    case DW_OP_bregx: return push_register(machine, cursor_uleb(code));
    case DW_OP_deref: return dereference(machine, word);
    case DW_OP_deref_size: return dereference(machine, cursor_u8(code));
    case DW_OP_lit0 ... DW_OP_lit31: push(machine, opcode - DW_OP_lit0); break;
    case DW_OP_const1u ... DW_OP_const8s: run_constant(machine, opcode); break;
    case DW_OP_constu: push(machine, cursor_uleb(code)); break;
    case DW_OP_consts: push(machine, (uint64_t)cursor_sleb(code)); break;
    case DW_OP_dup: push(machine, peek(machine, 0)); break;
    case DW_OP_over: push(machine, peek(machine, 1)); break;
    case DW_OP_pick: push(machine, peek(machine, cursor_u8(code))); break;
    case DW_OP_drop: pop(machine); break;
    case DW_OP_swap: rotate(machine, 2); break;
    case DW_OP_rot: rotate(machine, 3); break;
    case DW_OP_neg: push(machine, -pop(machine)); break;
    case DW_OP_not: push(machine, ~pop(machine)); break;
    case DW_OP_skip: branch(machine, true); break;
    case DW_OP_bra: branch(machine, pop(machine) != 0); break;
    case DW_OP_nop: break;
    /* clang-format on */
    case DW_OP_abs:
        top = pop(machine);
        push(machine, sign_extend(top, word) < 0 ? -top : top);
        break;
    case DW_OP_plus_uconst:
        top = pop(machine);
        push(machine, top + cursor_uleb(code));
        break;
    default:
        top = pop(machine);
        push(machine, combine(machine, opcode, pop(machine), top));
    }
    return true;
}

bool frame_evaluate(struct frame_state *state, struct cursor expression, const uint64_t *cfa,
                    uint64_t *result)
{
    struct machine machine = {.state = state, .code = expression, .first = expression.next};
    if (cfa)
        push(&machine, *cfa);
    for (unsigned steps = 0; cursor_remaining(&machine.code); steps++) {
        if (steps == STEP_LIMIT)
            return frame_fail(state, STACK_BAD_RULE);
        if (!run_operation(&machine))
            return false;
    }
    *result = pop(&machine);
    return !machine.code.failed || frame_fail(state, STACK_BAD_RULE);
}
