#include "capture/remote/step/run_plan.h"

uint8_t breakpoint_size(enum isa isa, uint8_t length)
{
    if (isa == ISA_X86_64 || isa == ISA_I386 || isa == ISA_I8086)
        return 1;
    if (isa == ISA_THUMB)
        return 2;
    return length ?: 4;
}

static size_t find_step(const struct run_plan *plan, uint64_t address)
{
    size_t index = 0;
    while (index < plan->step_count && plan->steps[index].instruction.address != address)
        index++;
    return index;
}

/* Where an instruction can go, if that is known for certain; otherwise nowhere. In Thumb code it
 * never is, as an `it` further back can make any instruction conditional. */
static size_t successors_of(const struct remote_instruction *instruction, uint64_t successors[2])
{
    const struct instruction *decoded = &instruction->decoded;
    size_t count = 0;
    if (!decoded->length || !instruction->is_in_image || instruction->isa == ISA_THUMB ||
        (instruction_ends_block(decoded) && !instruction_has_target(decoded)))
        return 0;
    if (instruction_can_fall_through(decoded))
        successors[count++] = remote_instruction_end(instruction);
    if (instruction_has_target(decoded) && (!count || decoded->target != successors[0]))
        successors[count++] = decoded->target;
    return count;
}

/* Adds the steps that can follow one, or none. */
static struct error *extend(struct run_plan *plan, struct fetcher *fetcher, uint32_t index)
{
    const struct remote_instruction *from = &plan->steps[index].instruction;
    uint64_t successors[2];
    size_t count = successors_of(from, successors);
    size_t open_paths = plan->leaf_count + plan->step_count - index - 1;
    if (open_paths + count > PLAN_LEAF_LIMIT || plan->step_count + count > PLAN_STEP_LIMIT)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        struct plan_step *step = &plan->steps[plan->step_count + i];
        if (find_step(plan, successors[i]) < plan->step_count)
            return NULL;
        step->before = index;
        TRY(fetcher_fetch(fetcher, successors[i], from->isa, &step->instruction));
        if (!step->instruction.is_in_image || !step->instruction.decoded.length)
            return NULL;
    }
    plan->step_count += count;
    return NULL;
}

/* x86 can jump past a prefix, and a breakpoint there would be in the middle of an instruction. */
static bool has_leaf_inside_step(const struct run_plan *plan)
{
    for (size_t leaf = 0; leaf < plan->leaf_count; leaf++)
        for (size_t i = 0; i < plan->step_count; i++) {
            const struct remote_instruction *step = &plan->steps[i].instruction;
            if (plan->leaves[leaf].address > step->address &&
                plan->leaves[leaf].address < remote_instruction_end(step))
                return true;
        }
    return false;
}

struct error *run_plan_make(struct run_plan *plan, struct fetcher *fetcher,
                            const struct remote_instruction *first, const u64_vector *stops)
{
    plan->steps[0] = (struct plan_step){*first};
    plan->step_count = 1;
    plan->leaf_count = 0;
    for (uint32_t index = 0; index < plan->step_count; index++) {
        const struct remote_instruction *at = &plan->steps[index].instruction;
        size_t before = plan->step_count;
        if (!index || !u64_vector_contains(stops, at->address))
            TRY(extend(plan, fetcher, index));
        if (plan->step_count == before)
            plan->leaves[plan->leaf_count++] =
                (struct breakpoint){at->address, breakpoint_size(at->isa, at->decoded.length)};
    }
    if (has_leaf_inside_step(plan))
        plan->step_count = 1;
    return NULL;
}

bool run_plan_path(const struct run_plan *plan, uint64_t address, uint32_t path[PLAN_STEP_LIMIT],
                   size_t *length)
{
    size_t last = find_step(plan, address);
    if (last == plan->step_count)
        return false;
    *length = 0;
    for (size_t index = last; index; index = plan->steps[index].before)
        ++*length;
    for (size_t index = last, place = *length; index; index = plan->steps[index].before)
        path[--place] = (uint32_t)index;
    return true;
}
