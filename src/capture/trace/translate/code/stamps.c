#include "capture/trace/translate/code/stamps.h"

#include "recording/trace/stamp.h"

/* The table holds negated addresses, in the bucket of their low byte. */
enum {
    BUCKET_COUNT = 256,
    BUCKET_SIZE = 8
};

_Static_assert((size_t)BUCKET_COUNT *BUCKET_SIZE * sizeof(uint64_t) == RETURN_TABLE_SIZE, "");

void stamps_add_return(struct stamp_sites *sites, struct code_cache *cache, uint64_t address)
{
    if (!map_at(&sites->returns, address)->value++) {
        site_id site = cache_find_site(cache, address, true);
        if (cache->sites.items[site].superblock)
            cache_select(cache, site, 0);
    }
    uint64_t *bucket =
        (uint64_t *)(cache->base + RETURN_TABLE) + address % BUCKET_COUNT * BUCKET_SIZE;
    size_t way = 0;
    while (way < BUCKET_SIZE && bucket[way] && bucket[way] != -address)
        way++;
    __atomic_store_n(&bucket[way < BUCKET_SIZE ? way : sites->evictions++ % BUCKET_SIZE], -address,
                     __ATOMIC_RELEASE);
}

void stamps_plan(const struct stamp_sites *sites, struct superblock_plan *plan, bool looked_up)
{
    plan->is_timed = sites;
    plan->stamps_return = sites && looked_up && map_find(&sites->returns, plan->address);
    plan->stamped_entry = sites ? map_pointer(&sites->entries, plan->address) : NULL;
    if (plan->stamped_entry)
        timed_symbol_describe(plan->stamped_entry);
    struct planned_block *last = &plan->blocks[plan->block_count - 1];
    if (last->must_look_up)
        last->next = last->always = 0;
}

/* The operand [r11 + 1 + offset], which is that far into the stamp. */
static void emit_stamp_operand(struct emitter *out, unsigned reg, size_t offset)
{
    EMIT(out, modrm_byte(2, reg, R11));
    emit_u32(out, (uint32_t)offset + 1);
}

/* mov [stamp + offset], reg */
static void emit_stamp_register(struct emitter *out, size_t offset, unsigned reg)
{
    EMIT(out, wide_prefix(reg, R11), 0x89);
    emit_stamp_operand(out, reg, offset);
}

/* mov [stamp + offset], the low half of one of the first eight registers */
static void emit_stamp_half(struct emitter *out, size_t offset, unsigned reg)
{
    EMIT(out, 0x41, 0x89);
    emit_stamp_operand(out, reg, offset);
}

/* movq [stamp + offset], xmm */
static void emit_stamp_float(struct emitter *out, size_t offset, unsigned xmm)
{
    EMIT(out, 0x66, 0x41, 0x0f, 0xd6);
    emit_stamp_operand(out, xmm, offset);
}

/* mov reg, [rsp + offset] */
static void emit_load_from_stack(struct emitter *out, unsigned reg, uint32_t offset)
{
    EMIT(out, wide_prefix(reg, RSP), 0x8b, modrm_byte(2, reg, RSP), 0x24);
    emit_u32(out, offset);
}

/* rdtsc */
static void emit_read_ticks(struct emitter *out)
{
    EMIT(out, 0x0f, 0x31);
}

/* Points r10 at the bucket of the address in rax. */
static void emit_find_bucket(struct emitter *out)
{
    emit_address_ahead(out, R10); /* lea r10, [rip + table] */
    uint32_t distance = RETURN_TABLE - emit_offset(out);
    memcpy(out->next - sizeof(distance), &distance, sizeof(distance));
    EMIT(out, 0x0f, 0xb6, 0xc8);             /* movzx ecx, al */
    EMIT(out, 0x8d, 0x0c, 0xcd, 0, 0, 0, 0); /* lea ecx, [rcx * 8] */
    EMIT(out, 0x4d, 0x8d, 0x14, 0xca);       /* lea r10, [r10 + rcx * 8] */
}

/* mov rcx, [r10 + 8 * way] */
static void emit_load_way(struct emitter *out, unsigned way)
{
    EMIT(out, 0x49, 0x8b, 0x4a, (uint8_t)(way * sizeof(uint64_t)));
}

/* Fills in the struct time_stamp and adds the stamp to the log. It leaves rax and rcx saved. */
static void write_time(struct generator *generator, struct stamp_head head)
{
    struct emitter *out = &generator->out;
    emit_store_state(out, STATE_OFFSET(rax), RAX);
    emit_store_state(out, STATE_OFFSET(rcx), RCX);
    emit_store_state(out, STATE_OFFSET(rdx), RDX);
    emit_store_state(out, STATE_OFFSET(rsi), RSI);
    emit_store_state(out, STATE_OFFSET(rdi), RDI);
    generator_hold(generator, HELD_RAX_SAVED | HELD_RCX_SAVED | HELD_ARGUMENTS_SAVED, MARK_STILL);
    emit_read_ticks(out);
    emit_stamp_half(out, offsetof(struct time_stamp, time), RAX);
    emit_stamp_half(out, offsetof(struct time_stamp, time) + sizeof(uint32_t), RDX);
    emit_load_state(out, RAX, STATE_OFFSET(paused));
    emit_stamp_register(out, offsetof(struct time_stamp, paused), RAX);
    emit_stamp_half(out, offsetof(struct time_stamp, stack_pointer), RSP);
    uint64_t words;
    memcpy(&words, &head, sizeof(words));
    emit_load_number(out, RAX, words);
    emit_stamp_register(out, 0, RAX);
    emit_load_state(out, RDX, STATE_OFFSET(rdx));
    emit_sum(out, R11, R11, (int32_t)(head.head + 1) * LOG_WORD_SIZE);
}

static void write_restore(struct emitter *out)
{
    emit_load_state(out, RAX, STATE_OFFSET(rax));
    emit_load_state(out, RCX, STATE_OFFSET(rcx));
}

enum asking {
    IF_LOG_IS_FULL,
    IF_RETURN_IS_NEW, /* or the log is full */
    EVERY_TIME
};

static void write_request(struct generator *generator, enum asking asking, uint32_t stamp_length)
{
    struct emitter *out = &generator->out;
    struct exit_stub stub = {0, asking == IF_LOG_IS_FULL ? STUB_LOG : STUB_ENTRY,
                             (uint8_t)stamp_length};
    uint32_t stub_offset = cache_add_stub(generator->cache, stub, generator->now.pc);
    uint8_t *skips[BUCKET_SIZE];
    size_t skip_count = 0;
    if (asking == IF_LOG_IS_FULL)
        skips[skip_count++] = emit_short_jump(out, ALWAYS);
    if (asking == IF_RETURN_IS_NEW) {
        emit_load_from_stack(out, RAX, 0);
        emit_find_bucket(out);
        for (; skip_count < BUCKET_SIZE; skip_count++) {
            emit_load_way(out, (unsigned)skip_count);
            emit_add_to_rcx(out, RAX);
            skips[skip_count] = emit_short_jump(out, IF_RCX_ZERO);
        }
    }
    uint32_t request = emit_offset(out);
    write_restore(out);
    emit_jump(out, ALWAYS, stub_offset);
    for (size_t i = 0; i < skip_count; i++)
        emit_land(out, skips[i]);
    emit_load_state(out, RCX, STATE_OFFSET(limit));
    emit_invert_rcx(out);
    emit_add_to_rcx(out, R11); /* negative until r11 is past the limit */
    emit_keep_top_byte_of_rcx(out);
    emit_short_jump_back(out, IF_RCX_ZERO, request);
    write_restore(out);
    generator_hold(generator, 0, MARK_STILL);
    cache_stub_at(generator->cache, stub_offset)->value = emit_offset(out);
}

static void write_argument(struct emitter *out, size_t offset, struct argument_place place)
{
    static const uint8_t registers[] = {RDI, RSI, RDX, RCX, R8, R9};
    if (place.kind == PLACE_INTEGER_REGISTER)
        return emit_stamp_register(out, offset, registers[place.index]);
    if (place.kind == PLACE_FLOAT_REGISTER)
        return emit_stamp_float(out, offset, place.index);
    if (place.kind == PLACE_STACK)
        emit_load_from_stack(out, R10, (place.index + 1U) * (uint32_t)sizeof(uint64_t));
    else
        emit_load_number(out, R10, 0);
    emit_stamp_register(out, offset, R10);
}

static void write_entry(struct generator *generator, const struct timed_symbol *symbol)
{
    struct emitter *out = &generator->out;
    const struct argument_places *places = &symbol->places;
    size_t size = offsetof(struct entry_stamp, arguments);
    for (size_t i = 0; i < places->count; i++, size += sizeof(uint64_t))
        write_argument(out, size, places->arguments[i]);
    emit_load_from_stack(out, R10, 0);
    emit_stamp_register(out, offsetof(struct entry_stamp, return_address), R10);
    struct stamp_head head = stamp_head(STAMP_ENTRY, symbol->row, size);
    head.results = places->results;
    write_time(generator, head);
    write_request(generator, places->has_strings ? EVERY_TIME : IF_RETURN_IS_NEW, head.head);
}

static void write_return(struct generator *generator)
{
    emit_stamp_register(&generator->out, offsetof(struct return_stamp, integer), RAX);
    emit_stamp_float(&generator->out, offsetof(struct return_stamp, floating), 0);
    write_time(generator, stamp_head(STAMP_RETURN, 0, sizeof(struct return_stamp)));
    write_request(generator, IF_LOG_IS_FULL, 0);
}

void stamps_write_at_start(struct generator *generator)
{
    if (generator->plan->stamps_return)
        write_return(generator);
    if (generator->plan->stamped_entry)
        write_entry(generator, generator->plan->stamped_entry);
}

void stamps_write_moment(struct generator *generator)
{
    write_time(generator, stamp_head(STAMP_MOMENT, 0, sizeof(struct time_stamp)));
    write_request(generator, IF_LOG_IS_FULL, 0);
}
