/* The instructions that the translator writes, by name. The caller has made room for them. */
#pragma once

#include "base/common.h"
#include <string.h>

enum cpu_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11
};

/* The opcodes of short conditional jumps. Flipping the lowest bit inverts one. */
enum condition {
    IF_NOT_BELOW = 0x73,
    IF_NOT_EQUAL = 0x75,
    IF_RCX_ZERO = 0xe3,
    ALWAYS = 0xeb
};

struct emitter {
    uint8_t *next;
    uint8_t *base;    /* the cache, as the recorder sees it */
    uint64_t address; /* and as the target does */
};

static inline uint32_t emit_offset(const struct emitter *out)
{
    return (uint32_t)(out->next - out->base);
}

static inline bool fits_int32(uint64_t number)
{
    return (uint64_t)(int32_t)number == number;
}

static inline void emit_bytes(struct emitter *out, const void *bytes, size_t size)
{
    memcpy(out->next, bytes, size);
    out->next += size;
}

#define EMIT(out, ...) \
    emit_bytes(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void emit_u32(struct emitter *out, uint32_t number)
{
    emit_bytes(out, &number, sizeof(number));
}

static inline void emit_u64(struct emitter *out, uint64_t number)
{
    emit_bytes(out, &number, sizeof(number));
}

static inline uint8_t modrm_byte(unsigned mode, unsigned middle, unsigned base)
{
    return (uint8_t)(mode << 6 | (middle & 7) << 3 | (base & 7));
}

/* REX.W, with the bits that extend a ModRM byte's middle field and its base. */
static inline uint8_t wide_prefix(unsigned middle, unsigned base)
{
    return (uint8_t)(0x48 | middle >> 3 << 2 | base >> 3);
}

static inline void emit_with_state(struct emitter *out, uint8_t opcode, unsigned reg,
                                   uint32_t field)
{
    EMIT(out, 0x65, wide_prefix(reg, 0), opcode, modrm_byte(0, reg, 4), 0x25);
    emit_u32(out, field);
}

/* mov gs:[field], reg */
static inline void emit_store_state(struct emitter *out, uint32_t field, unsigned reg)
{
    emit_with_state(out, 0x89, reg, field);
}

/* mov reg, gs:[field] */
static inline void emit_load_state(struct emitter *out, unsigned reg, uint32_t field)
{
    emit_with_state(out, 0x8b, reg, field);
}

/* cmp reg, gs:[field] */
static inline void emit_compare_state(struct emitter *out, unsigned reg, uint32_t field)
{
    emit_with_state(out, 0x3b, reg, field);
}

/* mov reg, number */
static inline void emit_load_number(struct emitter *out, unsigned reg, uint64_t number)
{
    if (number >> 32) {
        EMIT(out, wide_prefix(0, reg), 0xb8 | (reg & 7));
        emit_u64(out, number);
        return;
    }
    if (reg >> 3)
        EMIT(out, 0x41);
    EMIT(out, 0xb8 | (reg & 7));
    emit_u32(out, (uint32_t)number);
}

/* lea to, [from + amount] */
static inline void emit_sum(struct emitter *out, unsigned to, unsigned from, int32_t amount)
{
    bool small = (int8_t)amount == amount;
    EMIT(out, wide_prefix(to, from), 0x8d, modrm_byte(small ? 1 : 2, to, from));
    if (from == RSP)
        EMIT(out, 0x24);
    emit_bytes(out, &amount, small ? 1 : 4);
}

/* lea rcx, [rcx + reg] */
static inline void emit_add_to_rcx(struct emitter *out, unsigned reg)
{
    EMIT(out, 0x48 | reg >> 3 << 1, 0x8d, 0x0c, modrm_byte(0, reg, RCX));
}

/* not rcx */
static inline void emit_invert_rcx(struct emitter *out)
{
    EMIT(out, 0x48, 0xf7, 0xd1);
}

/* bswap rcx; movzx ecx, cl */
static inline void emit_keep_top_byte_of_rcx(struct emitter *out)
{
    EMIT(out, 0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9);
}

/* mov cx, r10w; jmp [rcx * 8] */
static inline void emit_jump_by_low_half_of_r10(struct emitter *out)
{
    EMIT(out, 0x66, 0x44, 0x89, 0xd1, 0xff, 0x24, 0xcd, 0, 0, 0, 0);
}

/* mov dword [r11 + at], number */
static inline void emit_log_number(struct emitter *out, int at, uint32_t number)
{
    EMIT(out, 0x41, 0xc7, 0x43, (uint8_t)at);
    emit_u32(out, number);
}

/* mov [r11 + at], esp */
static inline void emit_log_stack_pointer(struct emitter *out, int at)
{
    EMIT(out, 0x41, 0x89, 0x63, (uint8_t)at);
}

/* push number, which fits 32 bits */
static inline void emit_push_number(struct emitter *out, uint64_t number)
{
    EMIT(out, 0x68);
    emit_u32(out, (uint32_t)number);
}

/* push r10 */
static inline void emit_push_r10(struct emitter *out)
{
    EMIT(out, 0x41, 0x52);
}

/* push rcx */
static inline void emit_push_rcx(struct emitter *out)
{
    EMIT(out, 0x51);
}

/* pop r10 */
static inline void emit_pop_r10(struct emitter *out)
{
    EMIT(out, 0x41, 0x5a);
}

/* mov r10, [rsp] */
static inline void emit_peek_r10(struct emitter *out)
{
    EMIT(out, 0x4c, 0x8b, 0x14, 0x24);
}

/* lahf; seto al */
static inline void emit_flags_to_ax(struct emitter *out)
{
    EMIT(out, 0x9f, 0x0f, 0x90, 0xc0);
}

/* add al, 0x7f; sahf */
static inline void emit_flags_from_ax(struct emitter *out)
{
    EMIT(out, 0x04, 0x7f, 0x9e);
}

/* cmp [r10 + at], bytes; of which there are 1 or 4. With 8: mov rax, bytes; cmp [r10 + at], rax */
static inline void emit_compare_at_r10(struct emitter *out, int32_t at, const uint8_t *bytes,
                                       size_t size)
{
    bool small = (int8_t)at == at, wide = size == sizeof(uint64_t);
    if (wide) {
        EMIT(out, wide_prefix(0, RAX), 0xb8);
        emit_bytes(out, bytes, size);
        EMIT(out, wide_prefix(RAX, R10), 0x39, modrm_byte(small ? 1 : 2, RAX, R10));
    } else {
        EMIT(out, 0x41, size == 1 ? 0x80 : 0x81, modrm_byte(small ? 1 : 2, 7, R10));
    }
    emit_bytes(out, &at, small ? 1 : 4);
    if (!wide)
        emit_bytes(out, bytes, size);
}

/* The opcode of a near jmp or jcc. Its 32-bit distance comes next. */
static inline void emit_jump_opcode(struct emitter *out, unsigned condition)
{
    if (condition == ALWAYS)
        EMIT(out, 0xe9);
    else
        EMIT(out, 0x0f, (uint8_t)(condition + 0x10));
}

/* jmp or jcc to an offset in the cache */
static inline void emit_jump(struct emitter *out, unsigned condition, uint32_t target)
{
    emit_jump_opcode(out, condition);
    emit_u32(out, target - (emit_offset(out) + 4));
}

/* The same, with its distance inside one cache line so that it can be changed while threads run it.
 * Gives the offset of the distance. */
static inline uint32_t emit_changeable_jump(struct emitter *out, unsigned condition,
                                            uint32_t target)
{
    /* nop, in one, two and three bytes */
    static const uint8_t fillers[][3] = {{0x90}, {0x66, 0x90}, {0x0f, 0x1f, 0x00}};
    unsigned left = 64 - (emit_offset(out) + (condition == ALWAYS ? 1 : 2)) % 64;
    if (left < 4)
        emit_bytes(out, fillers[left - 1], left);
    emit_jump(out, condition, target);
    return emit_offset(out) - 4;
}

/* A short jump, forwards. Give the result to emit_land(). */
static inline uint8_t *emit_short_jump(struct emitter *out, unsigned condition)
{
    EMIT(out, (uint8_t)condition, 0);
    return out->next;
}

static inline void emit_land(const struct emitter *out, uint8_t *jump)
{
    jump[-1] = (uint8_t)(out->next - jump);
}

static inline void emit_short_jump_back(struct emitter *out, unsigned condition, uint32_t target)
{
    uint8_t distance = (uint8_t)(target - (emit_offset(out) + 2));
    EMIT(out, (uint8_t)condition, distance);
}

/* lea reg, [rip + ...], for a place further on. Give the result to emit_land_address(). */
static inline uint8_t *emit_address_ahead(struct emitter *out, unsigned reg)
{
    EMIT(out, wide_prefix(reg, 0), 0x8d, modrm_byte(0, reg, 5), 0, 0, 0, 0);
    return out->next;
}

static inline void emit_land_address(const struct emitter *out, uint8_t *after_lea)
{
    uint32_t distance = (uint32_t)(out->next - after_lea);
    memcpy(after_lea - sizeof(distance), &distance, sizeof(distance));
}

/* syscall */
static inline void emit_system_call(struct emitter *out)
{
    EMIT(out, 0x0f, 0x05);
}

/* jmp [rip]; .quad address */
static inline void emit_jump_anywhere(struct emitter *out, uint64_t address)
{
    EMIT(out, 0xff, 0x25, 0, 0, 0, 0);
    emit_u64(out, address);
}
