#include "capture/trace/translate/code/generate.h"

#include "capture/trace/translate/code/code_check.h"
#include "capture/trace/translate/code/stamps.h"
#include "recording/trace/trace_log.h"

enum {
    /* Only forward jumps inside such a span go without a test for a full log. With superblocks of
     * at least two bytes that each log at most UNCHECKED_LOG for their calls, that stays within
     * LOG_SLACK. */
    UNCHECKED_SPAN_BITS = 13,
    UNCHECKED_LOG = 16,
    HOT_ALIGNMENT = 16,
    NO_CHECK = -1,
    CHECK_AT_ENTRY = -2,
};

/* A side exit that does its work after the superblock, out of the way of the path. */
struct late_exit {
    struct mark state;
    uint8_t *jump;
};

struct superblock_writer {
    struct generator generator;
    struct site site;
    route_id first_route;
    int chosen; /* the route whose head the log holds, or -1 */
    struct late_exit late_exits[PLAN_BLOCK_LIMIT];
    size_t late_exit_count;
    const struct planned_block *unchecked; /* the first that no comparison with memory covers */
    int check_before;                      /* an instruction of the plan, or one of the two above */
    uint32_t log_stub, log_detour, chain_jump, after_call;
};

static bool could_loop(const struct superblock_plan *plan, uint64_t target)
{
    return target && (target <= plan->address || (target ^ plan->address) >> UNCHECKED_SPAN_BITS);
}

/* Every cycle holds a lookup or a jump backwards. The runtime tests after each system call. */
static bool needs_log_check(const struct superblock_plan *plan, bool looked_up)
{
    if (form_stands_alone(plan->instructions[0].form))
        return false;
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        if (form_is_conditional(plan_last_instruction(plan, block)->form) &&
            could_loop(plan, plan_side_target(plan, block)))
            return true;
    }
    return looked_up || could_loop(plan, plan->blocks[plan->block_count - 1].next) ||
           plan->call_count * sizeof(uint32_t) > UNCHECKED_LOG;
}

static int place_log_check(const struct superblock_plan *plan, bool looked_up)
{
    if (plan_begins_with_stamp(plan) || !needs_log_check(plan, looked_up))
        return NO_CHECK;
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct planned_block *block = &plan->blocks[i];
        for (int index = block->first; index < block->first + block->count; index++)
            if (plan->instructions[index].traits & OVERWRITES_FLAGS)
                return index;
        if (plan_has_side_exit(plan, block))
            break;
    }
    return CHECK_AT_ENTRY;
}

/* From here on, the state is the one that the stub stands for, and the thread resumes here. */
static void bind_stub(struct generator *generator, uint32_t stub)
{
    generator_hold(generator, 0, MARK_STILL);
    cache_stub_at(generator->cache, stub)->value = emit_offset(&generator->out);
}

/* The way out of the entry's test lies before it, where a short jump reaches it. */
static void write_log_detour(struct superblock_writer *writer)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    generator->now.logged = LOG_WORD_SIZE;
    writer->log_stub = generator_add_stub(generator, STUB_LOG, 0);
    writer->log_detour = emit_offset(out);
    generator_hold(generator, HELD_RCX_SAVED, MARK_STILL);
    emit_load_state(out, RCX, STATE_OFFSET(rcx));
    emit_jump(out, ALWAYS, writer->log_stub);
    generator->now.logged = generator->now.held = 0;
}

/* Leaves rcx zero if r10 is `address`. */
static void write_difference(struct generator *generator, uint64_t address)
{
    struct emitter *out = &generator->out;
    if (fits_int32(-address)) {
        emit_sum(out, RCX, R10, (int32_t)-address);
    } else {
        emit_load_number(out, RCX, -address);
        cached_modules_relocate(&generator->cache->modules, address, RELOCATION_NEGATED,
                                emit_offset(out) - sizeof(address), address);
        emit_add_to_rcx(out, R10);
    }
}

static void write_stamps(struct superblock_writer *writer)
{
    struct generator *generator = &writer->generator;
    if (writer->site.looked_up) {
        emit_sum(&generator->out, R11, R11, sizeof(fork_id));
        generator_mark(generator, MARK_STILL);
        emit_load_state(&generator->out, RCX, STATE_OFFSET(rcx));
        generator_hold(generator, 0, MARK_STILL);
    }
    stamps_write_at_start(generator);
}

static void write_arrival(struct superblock_writer *writer)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    int size = LOG_WORD_SIZE;
    if (writer->site.looked_up) {
        generator_hold(generator, HELD_RCX_SAVED, MARK_LOOKUP);
        write_difference(generator, generator->plan->address);
        uint8_t *found = emit_short_jump(out, IF_RCX_ZERO);
        writer->chain_jump = emit_changeable_jump(out, ALWAYS, runtime_offset(runtime_miss));
        emit_land(out, found);
        emit_log_number(out, 1, writer->site.current_fork);
        size += sizeof(fork_id);
    } else {
        generator_mark(generator, MARK_STILL);
    }
    if (plan_begins_with_stamp(generator->plan)) {
        write_stamps(writer);
        size = LOG_WORD_SIZE;
    }
    emit_sum(out, R11, R11, size);
    generator->now.logged = LOG_WORD_SIZE;
    generator_mark(generator, MARK_STILL);
}

static void write_log_check_without_flags(struct superblock_writer *writer)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    if (!writer->site.looked_up) {
        emit_store_state(out, STATE_OFFSET(rcx), RCX);
        generator_hold(generator, HELD_RCX_SAVED, MARK_STILL);
    }
    emit_load_state(out, RCX, STATE_OFFSET(limit));
    emit_invert_rcx(out);
    emit_add_to_rcx(out, R11); /* negative until r11 is past the limit */
    emit_keep_top_byte_of_rcx(out);
    emit_short_jump_back(out, IF_RCX_ZERO, writer->log_detour);
}

static void write_log_check(struct generator *generator)
{
    generator_swap_out(generator);
    uint32_t stub = generator_add_stub(generator, STUB_LOG, 0);
    emit_compare_state(&generator->out, R11, STATE_OFFSET(limit));
    emit_jump(&generator->out, IF_NOT_BELOW, stub);
    cache_stub_at(generator->cache, stub)->value = emit_offset(&generator->out);
}

enum way_out {
    BY_LINK = 0,
    BY_LOOKUP = 1 /* which adds a word to the record */
};

/* Before any way out of the present route, and after its calls. r11 must hold the log pointer. */
static void write_head(struct superblock_writer *writer, enum way_out way)
{
    struct mark *now = &writer->generator.now;
    if (writer->chosen == now->route)
        return;
    writer->chosen = now->route;
    emit_log_number(
        &writer->generator.out, 1 - now->logged,
        log_head(writer->first_route + now->route, now->logged / LOG_WORD_SIZE - 1 + way));
}

static void write_entry(struct superblock_writer *writer)
{
    struct generator *generator = &writer->generator;
    write_arrival(writer);
    if (writer->check_before == CHECK_AT_ENTRY)
        write_log_check_without_flags(writer);
    if (generator->now.held & HELD_RCX_SAVED) {
        emit_load_state(&generator->out, RCX, STATE_OFFSET(rcx));
        generator_hold(generator, 0, MARK_STILL);
    }
    if (writer->check_before == CHECK_AT_ENTRY)
        bind_stub(generator, writer->log_stub);
}

/* The block's last instruction is done, and led to `pc`. */
static void complete(struct generator *generator, const struct planned_block *block, uint64_t pc,
                     unsigned kind)
{
    generator->now.pc = pc;
    generator->now.progress = block->offset + block->size;
    generator_mark(generator, kind);
}

static void begin_next_route(struct superblock_writer *writer, const struct planned_block *block)
{
    writer->generator.now.route++;
    complete(&writer->generator, block, block->next, MARK_STILL);
}

static void write_return_address(struct generator *generator, uint64_t address)
{
    if (fits_int32(address)) {
        emit_push_number(&generator->out, address);
    } else {
        generator_load_address(generator, R10, address);
        emit_push_r10(&generator->out);
    }
}

static void write_call_record(struct generator *generator, unsigned kind)
{
    if (!generator->cache->logs_stack_pointers)
        return;
    emit_log_stack_pointer(&generator->out, 1);
    emit_sum(&generator->out, R11, R11, sizeof(uint32_t));
    generator->now.logged += sizeof(uint32_t);
    generator_mark(generator, kind);
}

/* loop 1f; jmp 2f; 1: jmp target; 2: */
static void write_counted_exit(struct generator *generator, const struct planned_block *block,
                               const struct decoded *decoded)
{
    struct emitter *out = &generator->out;
    uint64_t target = plan_side_target(generator->plan, block);
    if (decoded->traits & SHORT_ADDRESS)
        EMIT(out, 0x67);
    uint8_t *taken = emit_short_jump(out, decoded->opcode);
    generator->now.route++;
    complete(generator, block, block->next, MARK_STILL);
    uint8_t *not_taken = emit_short_jump(out, ALWAYS);
    emit_land(out, taken);
    generator->now.route--;
    complete(generator, block, target, MARK_STILL);
    cache_emit_link(generator->cache, out, ALWAYS, target);
    emit_land(out, not_taken);
}

static void write_lookup(struct generator *generator)
{
    emit_load_state(&generator->out, RCX, STATE_OFFSET(table));
    emit_jump_by_low_half_of_r10(&generator->out);
}

/* Does the branch but for its jump: leaves the target in r10, and rcx saved. */
static void write_indirect_effects(struct generator *generator, const struct planned_block *block,
                                   const struct decoded *decoded, const uint8_t *bytes)
{
    struct emitter *out = &generator->out;
    uint16_t popped = (uint16_t)decoded->displacement;
    emit_store_state(out, STATE_OFFSET(rcx), RCX);
    generator_hold(generator, HELD_RCX_SAVED, MARK_STILL);
    if (decoded->form != FORM_RETURN) {
        generator_load_target(generator, decoded, bytes);
    } else if (popped) {
        emit_peek_r10(out);
        emit_sum(out, RSP, RSP, (int32_t)sizeof(uint64_t) + popped);
    } else {
        emit_pop_r10(out);
    }
    if (decoded->form == FORM_INDIRECT_CALL) {
        generator_load_address(generator, RCX, block->address + block->size);
        emit_push_rcx(out);
    }
    complete(generator, block, 0, MARK_TARGET_IN_R10);
    if (decoded->form == FORM_INDIRECT_CALL)
        write_call_record(generator, MARK_TARGET_IN_R10);
}

static void write_indirect(struct superblock_writer *writer, const struct planned_block *block,
                           const struct decoded *decoded, const uint8_t *bytes)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    write_indirect_effects(generator, block, decoded, bytes);
    if (!block->next) {
        write_head(writer, BY_LOOKUP);
        write_lookup(generator);
        return;
    }
    write_difference(generator, block->next);
    uint8_t *expected = emit_short_jump(out, IF_RCX_ZERO);
    write_head(writer, BY_LOOKUP);
    if (block->always)
        emit_jump(out, ALWAYS, runtime_offset(runtime_lookup));
    else
        write_lookup(generator);
    emit_land(out, expected);
    emit_load_state(out, RCX, STATE_OFFSET(rcx));
    generator->now.held = 0;
    begin_next_route(writer, block);
}

/* The route is wholly logged, and the program stands at `pc`. */
static void leave_route(struct generator *generator, uint64_t pc)
{
    generator->now = (struct mark){.pc = pc};
    generator_mark(generator, MARK_STILL);
}

static void write_system_call(struct superblock_writer *writer, const struct planned_block *block)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    write_head(writer, BY_LINK);
    generator_load_address(generator, R10, block->address);
    emit_store_state(out, STATE_OFFSET(pc), R10);
    uint8_t *distance = emit_address_ahead(out, R10);
    emit_store_state(out, STATE_OFFSET(resume), R10);
    emit_jump(out, ALWAYS, runtime_offset(runtime_system_call));
    emit_land_address(out, distance);
    writer->after_call = emit_offset(out);
    leave_route(generator, block->next);
}

static void write_stack_record(struct superblock_writer *writer, const struct planned_block *block)
{
    struct generator *generator = &writer->generator;
    generator_swap_out(generator);
    write_head(writer, BY_LINK);
    emit_log_number(&generator->out, 1, LOG_STACK);
    emit_log_stack_pointer(&generator->out, 1 + LOG_WORD_SIZE);
    emit_sum(&generator->out, R11, R11, 2 * LOG_WORD_SIZE);
    leave_route(generator, block->next);
    if (generator->plan->is_timed)
        stamps_write_moment(generator);
}

/* It also saves swapping r10 and r11 out on the path itself. */
static bool exits_late(const struct generator *generator, const struct planned_block *block)
{
    const struct superblock_plan *plan = generator->plan;
    unsigned traits = 0;
    if (!plan->hot || plan_last_instruction(plan, block)->form != FORM_CONDITIONAL ||
        block == &plan->blocks[plan->block_count - 1])
        return false;
    for (size_t i = block->first; i < block->first + block->count; i++)
        traits |= plan->instructions[i].traits;
    return block->always || traits & (NAMES_R10 | NAMES_R11) ||
           generator->now.held & (HELD_R10_LIVE | HELD_R11_LIVE);
}

static void write_jump_to_late_exit(struct superblock_writer *writer,
                                    const struct planned_block *block,
                                    const struct decoded *decoded)
{
    struct generator *generator = &writer->generator;
    if (!generator->copying)
        generator_mark(generator, MARK_STILL);
    struct late_exit *exit = &writer->late_exits[writer->late_exit_count++];
    emit_jump(&generator->out, decoded->opcode ^ block->taken, 0);
    *exit = (struct late_exit){generator->now, generator->out.next};
    exit->state.pc = plan_side_target(generator->plan, block);
    exit->state.progress = block->offset + block->size;
    begin_next_route(writer, block);
}

static void write_final_link(struct superblock_writer *writer, uint64_t target)
{
    struct generator *generator = &writer->generator;
    generator_swap_out(generator);
    if (generator->now.logged)
        write_head(writer, BY_LINK);
    cache_emit_link(generator->cache, &generator->out, ALWAYS, target);
}

static void write_late_exits(struct superblock_writer *writer)
{
    for (size_t i = 0; i < writer->late_exit_count; i++) {
        emit_land_address(&writer->generator.out, writer->late_exits[i].jump);
        writer->generator.now = writer->late_exits[i].state;
        writer->chosen = -1;
        write_final_link(writer, writer->generator.now.pc);
    }
}

static void write_branch(struct superblock_writer *writer, const struct planned_block *block,
                         const struct decoded *decoded, const uint8_t *bytes)
{
    struct generator *generator = &writer->generator;
    struct emitter *out = &generator->out;
    if (decoded->form != FORM_JUMP)
        generator_swap_out(generator);
    switch (decoded->form) {
    case FORM_JUMP:
        complete(generator, block, block->next, MARK_STILL);
        break;
    case FORM_CALL:
        write_return_address(generator, block->address + block->size);
        complete(generator, block, block->next, MARK_STILL);
        write_call_record(generator, MARK_STILL);
        break;
    case FORM_CONDITIONAL:
        cache_emit_link(generator->cache, out, decoded->opcode ^ block->taken,
                        plan_side_target(generator->plan, block));
        begin_next_route(writer, block);
        break;
    case FORM_COUNTED:
        write_head(writer, BY_LINK);
        write_counted_exit(generator, block, decoded);
        begin_next_route(writer, block);
        break;
    case FORM_INDIRECT_JUMP:
    case FORM_INDIRECT_CALL:
    case FORM_RETURN:
        write_indirect(writer, block, decoded, bytes);
        break;
    case FORM_SYSTEM_CALL:
        write_system_call(writer, block);
        break;
    default:
        write_head(writer, block->next ? BY_LINK : BY_LOOKUP);
        emit_jump(out, ALWAYS, generator_add_stub(generator, STUB_HELP, decoded->form));
    }
}

static void write_block(struct superblock_writer *writer, const struct planned_block *block)
{
    struct generator *generator = &writer->generator;
    const uint8_t *bytes = generator->plan->code + block->offset;
    if (block->changeable && block >= writer->unchecked)
        writer->unchecked = code_check_write(generator, block);
    bool late = exits_late(generator, block);
    /* Here it does not come between a comparison and its jump, which the CPU fuses. */
    if (!late && plan_last_instruction(generator->plan, block)->form == FORM_CONDITIONAL) {
        generator_swap_out(generator);
        write_head(writer, BY_LINK);
    }
    for (int index = block->first; index < block->first + block->count; index++) {
        const struct decoded *decoded = &generator->plan->instructions[index];
        if (index == writer->check_before)
            write_log_check(generator);
        if (decoded->form == FORM_PLAIN || decoded->form == FORM_TRAP ||
            decoded->form == FORM_POP_FLAGS)
            generator_copy(generator, decoded, bytes);
        else if (late)
            write_jump_to_late_exit(writer, block, decoded);
        else
            write_branch(writer, block, decoded, bytes);
        if (decoded->traits & LOADS_STACK_POINTER)
            write_stack_record(writer, block);
        bytes += decoded->length;
    }
}

void generate_superblock(struct code_cache *cache, const struct superblock_plan *plan, site_id site,
                         route_id first_route)
{
    uint32_t start =
        plan->hot ? roundup(cache->hot_area.next, HOT_ALIGNMENT) : cache->cold_area.next;
    struct superblock superblock = {.start = start,
                                    .site = site,
                                    .first_mark = (uint32_t)cache->marks.count,
                                    .first_route = first_route,
                                    .block_count = (uint8_t)plan->block_count,
                                    .hot = plan->hot};
    struct superblock_writer writer = {
        .generator = {.out = {cache->base + start, cache->base, cache->address},
                      .cache = cache,
                      .plan = plan,
                      .start = start,
                      .now = {.pc = plan->address}},
        .site = cache->sites.items[site],
        .first_route = first_route,
        .chosen = -1,
        .unchecked = plan->blocks,
        .check_before = place_log_check(plan, cache->sites.items[site].looked_up),
    };
    struct generator *generator = &writer.generator;
    if (writer.check_before == CHECK_AT_ENTRY)
        write_log_detour(&writer);
    superblock.entry = emit_offset(&generator->out);
    write_entry(&writer);
    for (size_t i = 0; i < plan->block_count; i++)
        write_block(&writer, &plan->blocks[i]);
    const struct planned_block *last = &plan->blocks[plan->block_count - 1];
    if (plan_ends_in_link(plan))
        write_final_link(&writer, last->next);
    write_late_exits(&writer);
    superblock.end = emit_offset(&generator->out);
    superblock.mark_count = (uint32_t)cache->marks.count - superblock.first_mark;
    superblock.after_call = writer.after_call;
    superblock.chain_jump = writer.chain_jump;
    cache_publish(cache, &superblock, plan);
}
