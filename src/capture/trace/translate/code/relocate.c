/* Moving the program's instructions into the cache: stolen registers and rip-relative operands. */
#include "capture/trace/translate/code/generator.h"

enum {
    REX_B = 0x01,
    INVERTED_B = 0x20,
    OPCODE_LOAD = 0x8b,
    PREFIX_FS = 0x64,
    PREFIX_SHORT_ADDRESS = 0x67,
};

void generator_swap_in(struct generator *generator, unsigned traits)
{
    struct emitter *out = &generator->out;
    uint8_t *held = &generator->now.held;
    if (traits & NAMES_R10 && !(*held & HELD_R10_LIVE)) {
        generator_mark(generator, MARK_STILL);
        emit_load_state(out, R10, STATE_OFFSET(r10));
        *held |= HELD_R10_LIVE;
    }
    if (traits & NAMES_R11 && !(*held & HELD_R11_LIVE)) {
        generator_mark(generator, MARK_STILL);
        emit_store_state(out, STATE_OFFSET(log), R11);
        emit_load_state(out, R11, STATE_OFFSET(r11));
        *held |= HELD_R11_LIVE | HELD_LOG_SAVED;
    }
}

void generator_swap_out(struct generator *generator)
{
    struct emitter *out = &generator->out;
    uint8_t *held = &generator->now.held;
    if (*held & (HELD_R10_LIVE | HELD_R11_LIVE)) {
        generator_mark(generator, MARK_STILL);
        if (*held & HELD_R10_LIVE)
            emit_store_state(out, STATE_OFFSET(r10), R10);
        if (*held & HELD_R11_LIVE) {
            emit_store_state(out, STATE_OFFSET(r11), R11);
            emit_load_state(out, R11, STATE_OFFSET(log));
        }
        *held &= ~(HELD_R10_LIVE | HELD_R11_LIVE | HELD_LOG_SAVED);
    }
    generator_mark(generator, MARK_STILL);
}

static void advance(struct generator *generator, size_t length)
{
    generator->now.pc += length;
    generator->now.progress += length;
}

static uint64_t operand_address(const struct generator *generator, const struct decoded *decoded)
{
    uint64_t address = generator->now.pc + decoded->length + (uint64_t)decoded->displacement;
    return decoded->traits & SHORT_ADDRESS ? (uint32_t)address : address;
}

/* Writes a rip-relative instruction with `operand` in place of its ModRM byte and displacement. */
static void emit_with_operand(struct emitter *out, const struct decoded *decoded,
                              const uint8_t *bytes, unsigned base, const uint8_t *operand,
                              size_t operand_size)
{
    uint8_t *extension = out->next + decoded->extension_offset;
    size_t rest = decoded->modrm_offset + 5U;
    emit_bytes(out, bytes, decoded->modrm_offset);
    /* Both X and B meant nothing with rip, and would now. */
    if (decoded->extension == EXTENSION_REX)
        *extension = (uint8_t)((bytes[decoded->extension_offset] & ~(3 * REX_B)) | base >> 3);
    else if (decoded->extension == EXTENSION_INVERTED)
        *extension = (uint8_t)((bytes[decoded->extension_offset] | 3 * INVERTED_B) ^
                               (base >> 3) * INVERTED_B);
    emit_bytes(out, operand, operand_size);
    emit_bytes(out, bytes + rest, decoded->length - rest);
}

static void emit_with_base(struct emitter *out, const struct decoded *decoded, const uint8_t *bytes,
                           unsigned base)
{
    uint8_t operand = modrm_byte(0, bytes[decoded->modrm_offset] >> 3, base);
    emit_with_operand(out, decoded, bytes, base, &operand, 1);
}

static void emit_with_absolute(struct emitter *out, const struct decoded *decoded,
                               const uint8_t *bytes, uint32_t address)
{
    uint8_t operand[6] = {modrm_byte(0, bytes[decoded->modrm_offset] >> 3, 4), 0x25};
    memcpy(operand + 2, &address, sizeof(address));
    emit_with_operand(out, decoded, bytes, 0, operand, sizeof(operand));
}

/* Writes it as it is but for its displacement, if the operand is within reach. */
static bool copy_if_near(struct generator *generator, const struct decoded *decoded,
                         const uint8_t *bytes, uint64_t address)
{
    struct emitter *out = &generator->out;
    uint64_t distance = address - (out->address + emit_offset(out) + decoded->length);
    if (!fits_int32(distance) && !(decoded->traits & SHORT_ADDRESS))
        return false;
    uint8_t *displacement = out->next + decoded->modrm_offset + 1;
    emit_bytes(out, bytes, decoded->length);
    memcpy(displacement, &distance, sizeof(uint32_t));
    cached_modules_relocate(&generator->cache->modules, generator->now.pc, RELOCATION_NEAR,
                            (uint32_t)(displacement - out->base), distance + out->address);
    return true;
}

/* Any register will do that the instruction does not name. None uses rsi or rdi unnamed, and those
 * that so use rbx (cmpxchg16b) name nothing. */
static unsigned unnamed_register(const struct decoded *decoded, const uint8_t *bytes)
{
    unsigned middle = bytes[decoded->modrm_offset] >> 3 & 7;
    if (middle != RSI && decoded->third_register != RSI)
        return RSI;
    return middle != RDI && decoded->third_register != RDI ? RDI : RBX;
}

static void copy_with_borrowed_base(struct generator *generator, const struct decoded *decoded,
                                    const uint8_t *bytes, uint64_t address)
{
    struct emitter *out = &generator->out;
    unsigned base = unnamed_register(decoded, bytes);
    emit_store_state(out, STATE_OFFSET(borrowed), base);
    generator_load_address(generator, base, address);
    generator_mark(generator, MARK_STILL | base << MARK_KIND_BITS);
    emit_with_base(out, decoded, bytes, base);
    advance(generator, decoded->length);
    generator_mark(generator, MARK_STILL | base << MARK_KIND_BITS);
    emit_load_state(out, base, STATE_OFFSET(borrowed));
}

static void copy_far(struct generator *generator, const struct decoded *decoded,
                     const uint8_t *bytes, uint64_t address)
{
    struct emitter *out = &generator->out;
    uint8_t rex = decoded->extension == EXTENSION_REX ? bytes[decoded->extension_offset] : 0;
    generator_mark(generator, MARK_STILL);
    if (decoded->opcode == OPCODE_LEA && rex & 8) {
        generator_load_address(generator, (bytes[decoded->modrm_offset] >> 3 & 7) | (rex & 4) << 1,
                               address);
    } else if (fits_int32(address) && decoded->length < ARCH_LONGEST_INSTRUCTION) {
        emit_with_absolute(out, decoded, bytes, (uint32_t)address);
    } else if (decoded->extension != EXTENSION_NONE && !(generator->now.held & HELD_R10_LIVE)) {
        generator_load_address(generator, R10, address);
        emit_with_base(out, decoded, bytes, R10);
    } else {
        copy_with_borrowed_base(generator, decoded, bytes, address);
        return;
    }
    advance(generator, decoded->length);
}

void generator_copy(struct generator *generator, const struct decoded *decoded,
                    const uint8_t *bytes)
{
    if (UNLIKELY(decoded->traits & (NAMES_R10 | NAMES_R11)))
        generator_swap_in(generator, decoded->traits);
    if (!generator->copying)
        generator_mark(generator, MARK_COPIED);
    if (LIKELY(!(decoded->traits & RIP_RELATIVE))) {
        /* Copying too much is quicker, and what follows overwrites it. */
        memcpy(generator->out.next, bytes, ARCH_LONGEST_INSTRUCTION);
        generator->out.next += decoded->length;
    } else if (!copy_if_near(generator, decoded, bytes, operand_address(generator, decoded))) {
        copy_far(generator, decoded, bytes, operand_address(generator, decoded));
        return;
    }
    advance(generator, decoded->length);
}

/* Makes `mov r10, OPERAND` of `jmp OPERAND` or `call OPERAND`. */
static struct decoded rewrite_as_load(const struct decoded *branch, const uint8_t *bytes,
                                      uint8_t *load)
{
    struct emitter out = {.next = load, .base = load};
    struct decoded decoded = {.traits = branch->traits, .extension = EXTENSION_REX};
    uint8_t rex = branch->extension == EXTENSION_REX ? bytes[branch->extension_offset] : 0;
    uint8_t modrm = bytes[branch->modrm_offset];
    if (branch->traits & FS_SEGMENT)
        EMIT(&out, PREFIX_FS);
    if (branch->traits & SHORT_ADDRESS)
        EMIT(&out, PREFIX_SHORT_ADDRESS);
    decoded.extension_offset = (uint8_t)emit_offset(&out);
    decoded.modrm_offset = decoded.extension_offset + 2;
    EMIT(&out, wide_prefix(R10, 0) | (rex & 3), OPCODE_LOAD, modrm_byte(modrm >> 6, R10, modrm));
    emit_bytes(&out, bytes + branch->modrm_offset + 1, branch->length - branch->modrm_offset - 1U);
    decoded.length = (uint8_t)emit_offset(&out);
    return decoded;
}

void generator_load_target(struct generator *generator, const struct decoded *decoded,
                           const uint8_t *bytes)
{
    struct emitter *out = &generator->out;
    uint8_t load_bytes[ARCH_LONGEST_INSTRUCTION];
    struct decoded load = rewrite_as_load(decoded, bytes, load_bytes);
    /* The state keeps the program's r10 and r11, since this only reads them. */
    if (decoded->traits & NAMES_R10)
        emit_load_state(out, R10, STATE_OFFSET(r10));
    if (decoded->traits & NAMES_R11) {
        emit_store_state(out, STATE_OFFSET(log), R11);
        generator->now.held |= HELD_LOG_SAVED;
        generator_mark(generator, MARK_STILL);
        emit_load_state(out, R11, STATE_OFFSET(r11));
    }
    uint64_t address = operand_address(generator, decoded);
    if (!(decoded->traits & RIP_RELATIVE)) {
        emit_bytes(out, load_bytes, load.length);
    } else if (!copy_if_near(generator, &load, load_bytes, address)) {
        generator_load_address(generator, R10, address);
        emit_with_base(out, &load, load_bytes, R10);
    }
    if (decoded->traits & NAMES_R11) {
        emit_load_state(out, R11, STATE_OFFSET(log));
        generator->now.held &= ~HELD_LOG_SAVED;
        generator_mark(generator, MARK_STILL);
    }
}
