#include "capture/trace/translate/code/position.h"

#include "capture/process/call_remainder.h"
#include "recording/trace/trace_log.h"

enum {
    LOW_FLAGS = 0xd5, /* sign, zero, adjust, parity and carry: what lahf takes */
    OVERFLOW_BIT = 11,
};

/* A position, and where the registers are there. */
struct finding {
    struct position position;
    unsigned held;
    unsigned borrowed;
    bool pc_in_r10;
};

static bool find_in_superblock(const struct code_cache *cache, uint64_t offset,
                               struct finding *found)
{
    const struct superblock *superblock = cache_superblock_at(cache, offset);
    if (!superblock)
        return false;
    unsigned within = (unsigned)(offset - superblock->start);
    const struct mark *mark =
        &cache->marks.items[superblock->first_mark + superblock->mark_count - 1];
    while (mark->offset > within)
        mark--;
    unsigned kind = mark->kind & ((1U << MARK_KIND_BITS) - 1);
    unsigned ahead = kind == MARK_COPIED ? within - mark->offset : 0;
    *found = (struct finding){
        .position = {.standing = kind == MARK_LOOKUP ? STANDING_AFTER_LOOKUP : STANDING_IN_ROUTE,
                     .pc = actual_address(&cache->modules, mark->pc) + ahead,
                     .logged = mark->logged,
                     .route = superblock->first_route + mark->route,
                     .progress = mark->progress + ahead},
        .held = mark->held,
        .borrowed = mark->kind >> MARK_KIND_BITS,
        .pc_in_r10 = kind == MARK_LOOKUP || kind == MARK_TARGET_IN_R10,
    };
    return true;
}

static bool find_in_code(const struct code_cache *cache, uint64_t offset, struct finding *found)
{
    const struct exit_stub *stub = cache_stub_at(cache, offset);
    if (!stub || stub->kind != STUB_LINK)
        return find_in_superblock(cache, stub ? stub->value : offset, found);
    *found = (struct finding){
        .position.pc = actual_address(&cache->modules, cache->sites.items[stub->value].address)};
    return true;
}

static bool find_by_phase(const struct code_cache *cache, const struct shared_state *state,
                          unsigned phase, struct position *position)
{
    struct finding found;
    switch (phase) {
    case PHASE_RESUME:
    case PHASE_STUB:
        if (!find_in_code(cache, phase == PHASE_STUB ? state->stub : state->resume - cache->address,
                          &found))
            return false;
        *position = found.position;
        if (found.pc_in_r10) /* on its way to the entry of a site that is looked up */
            position->pc = state->pc;
        return true;
    case PHASE_CALL:
    case PHASE_BEFORE_CALL:
        *position = (struct position){.pc = state->pc, .logged = LOG_WORD_SIZE};
        return true;
    case PHASE_RETURNED:
        *position = (struct position){STANDING_AFTER_CALL, state->pc + SYSTEM_CALL_LENGTH};
        return true;
    case PHASE_SIGRETURNED:
        *position = (struct position){STANDING_AFTER_SIGRETURN, state->frame_pc};
        return true;
    case PHASE_LOOKUP:
        *position = (struct position){STANDING_AFTER_LOOKUP, state->pc};
        return true;
    case PHASE_PARKED:
        *position = (struct position){.pc = state->pc};
        return true;
    default:
        return false;
    }
}

static bool find_in_runtime(const struct code_cache *cache, const struct shared_state *state,
                            uint64_t offset, uint64_t r10, struct finding *found)
{
    const struct runtime_mark *mark = runtime_marks_end - 1;
    while (mark->offset > offset)
        mark--;
    *found = (struct finding){.held = mark->held};
    if (mark->phase == PHASE_STUB_IN_R10)
        return find_in_code(cache, (uint32_t)r10, found);
    if (mark->phase == PHASE_LOOKUP_IN_R10) {
        found->position = (struct position){STANDING_AFTER_LOOKUP, r10};
        return true;
    }
    if (!find_by_phase(cache, state, mark->phase == PHASE_AS_STORED ? state->phase : mark->phase,
                       &found->position))
        return false;
    found->position.frame_patched = mark->held & HELD_FRAME_PATCHED;
    found->position.in_kernel = offset == runtime_offset(runtime_returned);
    return true;
}

static void restore_registers(const struct finding *found, const struct shared_state *state,
                              struct user_regs_struct *registers)
{
    unsigned held = found->held;
    if (!(held & HELD_R10_LIVE))
        registers->r10 = state->r10;
    if (!(held & HELD_R11_LIVE))
        registers->r11 = state->r11;
    if (held & HELD_RAX_SAVED)
        registers->rax = state->rax;
    if (held & HELD_RCX_SAVED)
        registers->rcx = state->rcx;
    if (held & HELD_ARGUMENTS_SAVED) {
        registers->rdx = state->rdx;
        registers->rsi = state->rsi;
        registers->rdi = state->rdi;
    }
    if (held & HELD_FLAGS_SAVED)
        registers->eflags = (registers->eflags & ~(uint64_t)(LOW_FLAGS | 1U << OVERFLOW_BIT)) |
                            (state->flags >> 8 & LOW_FLAGS) | (state->flags & 1) << OVERFLOW_BIT;
    if (found->borrowed)
        *(found->borrowed == RSI   ? &registers->rsi
          : found->borrowed == RDI ? &registers->rdi
                                   : &registers->rbx) = state->borrowed;
    registers->rip = found->position.pc;
    if (found->position.standing == STANDING_AFTER_CALL)
        registers->rcx = registers->rip;
    if (!found->position.in_kernel)
        registers->orig_rax = UINT64_MAX;
    registers->gs_base = 0;
}

bool position_of_stopped(const struct code_cache *cache, const struct shared_state *state,
                         struct user_regs_struct *registers, struct position *position)
{
    uint64_t offset = registers->rip - cache->address;
    struct finding found;
    if (!(offset < runtime_offset(runtime_end)
              ? find_in_runtime(cache, state, offset, registers->r10, &found)
              : find_in_code(cache, offset, &found)))
        return false;
    if (found.pc_in_r10)
        found.position.pc = registers->r10;
    found.position.log = found.held & HELD_LOG_SAVED ? state->log : registers->r11;
    restore_registers(&found, state, registers);
    *position = found.position;
    return true;
}

bool position_of_asking(const struct code_cache *cache, const struct shared_state *state,
                        struct position *position)
{
    if (!find_by_phase(cache, state, state->phase, position))
        return false;
    position->log = state->log;
    return true;
}

void position_save_registers(struct shared_state *state, const struct user_regs_struct *registers)
{
    state->rax = registers->rax;
    state->rcx = registers->rcx;
    state->rdx = registers->rdx;
    state->rsi = registers->rsi;
    state->rdi = registers->rdi;
    state->r10 = registers->r10;
    state->r11 = registers->r11;
    state->flags = (registers->eflags & LOW_FLAGS) << 8 | (registers->eflags >> OVERFLOW_BIT & 1);
}
