/*
 * The instructions that a superblock will hold: one path through the program, entered only at its
 * start. Each branch that could leave the path is a side exit, and so a route of its own.
 */
#pragma once

#include "capture/trace/translate/code/decode.h"
#include "capture/trace/translate/code/source.h"

enum {
    PLAN_INSTRUCTION_LIMIT = 400,
    PLAN_BLOCK_LIMIT = 64,
    PLAN_CODE_LIMIT = 2560, /* bytes */
    PLAN_CALL_LIMIT = 16,   /* calls and returns together */
};

struct planned_block {
    uint64_t address, bias, shift;
    uint64_t next; /* where the path goes from it; 0 if it ends in a lookup */
    module_id module;
    uint16_t first, count; /* of plan->instructions */
    uint16_t offset, size; /* of plan->code */
    bool changeable;       /* it must be compared with memory each time before it runs */
    bool keeps_code;       /* the next block can be compared along with it: see code_check.h */
    bool taken;
    bool must_look_up; /* it may be a timed call's return: see stamps.h */
    bool always;       /* its branch was hardly seen to go anywhere but to `next` */
};

struct superblock_plan {
    uint64_t address;
    bool hot;
    bool was_known;               /* it follows a hot path that was known */
    bool is_timed, stamps_return; /* these three are from stamps_plan() */
    struct timed_symbol *stamped_entry;
    uint16_t block_count, instruction_count, code_size, call_count;
    struct planned_block blocks[PLAN_BLOCK_LIMIT];
    struct decoded instructions[PLAN_INSTRUCTION_LIMIT];
    uint8_t code[PLAN_CODE_LIMIT];
};

/* What a planner needs of the address space. */
struct plan_context {
    struct code_source *source;
    const u64_vector *barriers; /* addresses that a path never runs into: see --start and --stop */
    const struct stamp_sites *stamps; /* NULL without --timed */
    bool has_remote_fences;           /* a thread can serialize the others, with membarrier() */
};

bool plan_is_barrier(const struct plan_context *context, uint64_t address);

void plan_begin(struct superblock_plan *plan, uint64_t address);

/* Adds the block at `address`, which goes on by its direct branch unless that is conditional. It
 * stops short where it must. NULL if not even one instruction can be added. */
struct planned_block *plan_add_block(struct superblock_plan *plan,
                                     const struct plan_context *context, uint64_t address);
void plan_drop_last_block(struct superblock_plan *plan);

/* Whether any block may follow this one in the same superblock. */
bool plan_may_continue(const struct superblock_plan *plan, const struct planned_block *block);

static inline const struct decoded *plan_last_instruction(const struct superblock_plan *plan,
                                                          const struct planned_block *block)
{
    return &plan->instructions[block->first + block->count - 1];
}

static inline bool plan_begins_with_stamp(const struct superblock_plan *plan)
{
    return plan->stamps_return || plan->stamped_entry;
}

static inline uint64_t plan_branch_target(const struct superblock_plan *plan,
                                          const struct planned_block *block)
{
    return block->address + block->size +
           (uint64_t)(int64_t)plan_last_instruction(plan, block)->displacement;
}

/* Whether the block has a side exit. One that is conditional goes to plan_side_target(); an
 * indirect branch that misses its expected target goes to a lookup. */
static inline bool plan_has_side_exit(const struct superblock_plan *plan,
                                      const struct planned_block *block)
{
    unsigned form = plan_last_instruction(plan, block)->form;
    return form_is_conditional(form) || (form_is_indirect(form) && block->next);
}

static inline uint64_t plan_side_target(const struct superblock_plan *plan,
                                        const struct planned_block *block)
{
    return block->taken ? block->address + block->size : plan_branch_target(plan, block);
}

/* Whether the path ends by going to its last block's `next`, which a direct call can make 0. */
static inline bool plan_ends_in_link(const struct superblock_plan *plan)
{
    const struct planned_block *last = &plan->blocks[plan->block_count - 1];
    unsigned form = plan_last_instruction(plan, last)->form;
    return last->next || form == FORM_CALL || form == FORM_JUMP;
}
