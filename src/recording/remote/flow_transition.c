/* Decides how a thread got from one block to the next, reading ahead where it must. */
#include "recording/remote/flow_private.h"

/* How many words to read for the return of a handler, and of a block that only might be one. */
enum {
    HANDLER_WINDOW = 1 << 16,
    POSSIBLE_HANDLER_WINDOW = 1 << 11
};

enum {
    JUMP_TABLE_REACH = 4096
};

struct branch_context {
    struct flow_thread *thread;
    struct flow *flow;
    const struct flow_block *held, *next;
    const uint32_t *ahead;
    size_t count;
    bool is_all;
};

enum search_result {
    SEARCH_FOUND,
    SEARCH_FAILED,
    SEARCH_NEEDS_MORE
};

/* A walk over the pairs of blocks ahead. */
struct transition_search {
    const struct branch_context *context;
    size_t position, limit;
    const struct flow_block *from, *to;
    bool was_cut; /* `from` did not get to its last instruction */
};

static struct transition_search search_begin(const struct branch_context *context, size_t window)
{
    return (struct transition_search){
        .context = context,
        .position = 1,
        .limit = MIN(window, context->flow->lookahead_budget),
        .to = context->next,
    };
}

static bool search_step(struct transition_search *search)
{
    const struct branch_context *context = search->context;
    search->was_cut = false;
    while (search->position < MIN(search->limit, context->count)) {
        uint32_t word = context->ahead[search->position++];
        if (word >= WORD_CUT && word < WORD_TIME)
            search->was_cut = (word & WORD_VALUE) < search->to->code.count;
        if (word < WORD_CUT) {
            search->from = search->to;
            search->to = &context->flow->blocks.rows.items[word];
            return true;
        }
    }
    return false;
}

static enum search_result search_end(struct transition_search *search, enum search_result result)
{
    if (result == SEARCH_NEEDS_MORE &&
        (search->context->is_all || search->position >= search->limit))
        result = SEARCH_FAILED;
    if (result != SEARCH_NEEDS_MORE)
        search->context->flow->lookahead_budget -= MIN(search->position, search->limit);
    return result;
}

static bool has_fact(const struct branch_context *context, uint64_t address, enum address_fact fact)
{
    return flow_blocks_know(&context->flow->blocks, address, fact);
}

static bool leads_to(const struct flow_block *block, uint64_t address)
{
    return instruction_leads_to(&block->instruction, block->last, address);
}

/* Whether `from` may have left a handler. On a Cortex-M any return may. */
static bool leaves_handler(const struct flow *flow, const struct flow_block *from,
                           const struct flow_block *to)
{
    const struct instruction *last = &from->instruction;
    if (flow->options.is_process)
        return last->kind == INSTRUCTION_SYSTEM_CALL && !leads_to(from, to->start) &&
               to->start != from->last;
    if (flow->options.images->is_cortex_m)
        return (last->kind == INSTRUCTION_RETURN || last->indirect) && !leads_to(from, to->start);
    return last->kind == INSTRUCTION_EXCEPTION_RETURN;
}

/* Where a handler returns to, among the places that the held block could have been going. Other
 * tasks may run first. */
static enum search_result find_expected_return(const struct branch_context *context,
                                               uint64_t *landing)
{
    struct transition_search search = search_begin(context, HANDLER_WINDOW);
    while (search_step(&search)) {
        *landing = search.to->start;
        if ((*landing == context->held->last || leads_to(context->held, *landing)) &&
            !search.was_cut && leaves_handler(context->flow, search.from, search.to))
            return search_end(&search, SEARCH_FOUND);
    }
    return search_end(&search, SEARCH_NEEDS_MORE);
}

static bool enters_handler(const struct transition_search *search)
{
    const struct flow_block *from = search->from;
    uint64_t address = search->to->start;
    if (!from->code.bytes || (!search->was_cut && leads_to(from, address)))
        return false;
    if (!search->was_cut && (instruction_goes_anywhere(&from->instruction) ||
                             leaves_handler(search->context->flow, from, search->to)))
        return has_fact(search->context, address, FACT_HANDLER);
    return address < from->start || address > from->end; /* else the block is taken up again */
}

/* Where a handler returns to when that could be anywhere, by counting entries and exits. It fails
 * if the code returns as a function does. */
static enum search_result find_matching_return(const struct branch_context *context, size_t window,
                                               uint64_t *landing)
{
    const struct flow *flow = context->flow;
    bool returns_leave = flow->options.images->is_cortex_m;
    int64_t handlers = 1;
    int64_t calls = flow->options.is_process; /* a signal handler returns to a trampoline */
    struct transition_search search = search_begin(context, window);
    while (calls >= 0 && search_step(&search)) {
        const struct instruction *last = &search.from->instruction;
        *landing = search.to->start;
        bool enters = enters_handler(&search);
        handlers += enters;
        calls += enters && flow->options.is_process;
        bool fell_through = last->conditional && *landing == search.from->end;
        bool was_only_begun = enters && flow->options.stepped &&
                              !(returns_leave && last->kind == INSTRUCTION_RETURN && !calls);
        if (fell_through || search.was_cut || was_only_begun)
            continue;
        if (last->kind == INSTRUCTION_CALL)
            calls++;
        else if (last->kind == INSTRUCTION_RETURN && (calls || !returns_leave))
            calls--;
        else if (returns_leave ? last->kind == INSTRUCTION_RETURN
                               : leaves_handler(flow, search.from, search.to))
            handlers -= handlers > 1 || !calls;
        if (!handlers)
            return search_end(&search, SEARCH_FOUND);
    }
    return search_end(&search, calls < 0 ? SEARCH_FAILED : SEARCH_NEEDS_MORE);
}

static struct flow_transition ordinary(uint32_t completed)
{
    return (struct flow_transition){.kind = TRANSITION_ORDINARY, .completed = completed};
}

static struct flow_transition handler_from(const struct branch_context *context, uint32_t completed,
                                           uint64_t resume)
{
    map_at(&context->flow->blocks.facts, context->next->start)->value |= FACT_HANDLER;
    context->flow->blocks.links.items[context->ahead[0]].reached_by = 0;
    return (struct flow_transition){TRANSITION_HANDLER, completed, true, resume};
}

/* A handler that returns to `landing`, which is the last instruction itself if that did not run. */
static struct flow_transition handler_back_to(const struct branch_context *context,
                                              uint64_t landing)
{
    const struct flow_block *held = context->held;
    bool runs_again = landing == held->last && !leads_to(held, landing);
    return handler_from(context, held->code.count - runs_again, landing);
}

static struct flow_transition handler_without_return(const struct branch_context *context)
{
    const struct flow_block *held = context->held;
    const struct instruction *last = &held->instruction;
    context->flow->uncertain_interrupts++;
    bool branches = trace_kind_branches(last->kind);
    return (struct flow_transition){
        .kind = TRANSITION_HANDLER,
        .completed = held->code.count,
        .resume_is_known = !branches || (instruction_has_target(last) && !last->conditional),
        .resume = branches ? last->target : held->end,
    };
}

static struct flow_transition classify_cut(const struct branch_context *context)
{
    const struct flow_block *held = context->held;
    uint32_t completed = context->thread->completed;
    uint64_t address = flow_block_address(held, completed);
    if (context->next->start == address)
        return ordinary(completed);

    /* An emulator also leaves a block for an instruction that waits, having done it. */
    struct instruction left_at;
    if (!context->flow->options.stepped &&
        arch_of_isa(held->code.isa)
            ->decode(held->code.bytes + (address - held->start), held->code.lengths[completed],
                     address, &left_at) &&
        left_at.kind == INSTRUCTION_TRAP && !left_at.undefined)
        address = flow_block_address(held, ++completed);
    uint64_t after = flow_block_address(held, completed + 1);
    if (context->next->start == address)
        return ordinary(completed);
    if (context->next->start == after && completed < held->code.count)
        return ordinary(completed + 1);
    return handler_from(context, completed, address);
}

/* After a system call or a trap that did not come back to the next instruction. */
static struct flow_transition classify_trap(const struct branch_context *context)
{
    const struct flow_block *held = context->held;
    struct flow *flow = context->flow;
    uint64_t address = context->next->start;
    if (held->instruction.undefined)
        return handler_back_to(context, held->last);
    if (flow->options.is_process && context->thread->open_handlers &&
        held->instruction.kind == INSTRUCTION_SYSTEM_CALL &&
        !has_fact(context, address, FACT_HANDLER))
        return (struct flow_transition){.kind = TRANSITION_SIGNAL_RETURN,
                                        .completed = held->code.count};

    /* An interrupt can take the step that was meant for the instruction. */
    uint64_t landing = held->end;
    if (flow->options.stepped && !flow->options.is_process) {
        enum search_result result = find_expected_return(context, &landing);
        if (result == SEARCH_NEEDS_MORE)
            return (struct flow_transition){0};
        landing = result == SEARCH_FOUND ? landing : held->end;
    }
    return handler_back_to(context, landing);
}

/* After an instruction that can only go to places that are known, none of which is the next. */
static struct flow_transition classify_unexpected(const struct branch_context *context)
{
    if (context->flow->options.stepped)
        return handler_from(context, 0, context->held->start);
    uint64_t landing = 0;
    switch (find_expected_return(context, &landing)) {
    case SEARCH_FOUND:
        return handler_back_to(context, landing);
    case SEARCH_FAILED:
        return handler_without_return(context);
    default:
        return (struct flow_transition){0};
    }
}

/* Whether the held block, which may go anywhere, was going to where a handler returned. If the
 * handler switched tasks it was not. */
static bool is_own_landing(const struct branch_context *context, uint64_t landing)
{
    enum instruction_kind kind = context->held->instruction.kind;
    bool is_awaited = map_value(&context->flow->interrupted, landing);
    if (landing == context->held->last || kind == INSTRUCTION_EXCEPTION_RETURN)
        return true;
    if (kind == INSTRUCTION_RETURN)
        return has_fact(context, landing, FACT_AFTER_CALL) ||
               (is_awaited && context->flow->options.images->is_cortex_m);
    return !is_awaited;
}

/* Whether a block that is not known as a handler is worth testing for one. */
static bool may_be_handler(const struct branch_context *context)
{
    const struct flow *flow = context->flow;
    enum instruction_kind kind = context->held->instruction.kind;
    if (context->thread->open_handlers || flow->options.images->is_cortex_m ||
        !context->next->code.bytes)
        return false;
    if (kind == INSTRUCTION_RETURN)
        return !has_fact(context, context->next->start, FACT_AFTER_CALL);
    return !flow->options.is_process && kind != INSTRUCTION_EXCEPTION_RETURN;
}

/* Code can also end in a return from an exception that never was, as to give up a privilege. It
 * was a handler if what it returned to carries on from the held block. */
static enum search_result find_proof(const struct branch_context *context, uint64_t landing)
{
    const struct flow_block *held = context->held;
    if (landing == held->last || held->instruction.kind == INSTRUCTION_RETURN)
        return SEARCH_FOUND;
    if (context->flow->options.stepped)
        return SEARCH_FAILED;
    if (held->instruction.kind == INSTRUCTION_JUMP)
        return MAX(landing, held->last) - MIN(landing, held->last) < JUMP_TABLE_REACH
                   ? SEARCH_FOUND
                   : SEARCH_FAILED;
    struct transition_search search = search_begin(context, HANDLER_WINDOW);
    while (search_step(&search))
        if (search.to->start == held->end && search.from->instruction.kind == INSTRUCTION_RETURN)
            return search_end(&search, SEARCH_FOUND);
    return search_end(&search, SEARCH_NEEDS_MORE);
}

static struct flow_transition classify_open_branch(const struct branch_context *context)
{
    const struct flow_block *held = context->held;
    bool is_handler = has_fact(context, context->next->start, FACT_HANDLER);
    if (!is_handler && !may_be_handler(context))
        return ordinary(held->code.count);

    uint64_t landing = 0;
    enum search_result result = find_matching_return(
        context, is_handler ? HANDLER_WINDOW : POSSIBLE_HANDLER_WINDOW, &landing);
    if (result == SEARCH_FOUND && !is_handler)
        result = find_proof(context, landing);
    if (result == SEARCH_NEEDS_MORE)
        return (struct flow_transition){0};
    if (result == SEARCH_FOUND && is_own_landing(context, landing))
        return handler_back_to(context, landing);
    if (!is_handler)
        return ordinary(held->code.count);
    /* A step that leaves one handler may go straight into the next; any other does not run. */
    if (context->flow->options.stepped && !leaves_handler(context->flow, held, context->next))
        return handler_from(context, 0, held->start);
    return handler_without_return(context);
}

static void remember(const struct branch_context *context)
{
    struct block_links *links = context->flow->blocks.links.items;
    struct block_links *held = &links[context->thread->held];
    uint32_t next = context->ahead[0];
    const struct instruction *last = &context->held->instruction;
    uint64_t address = context->next->start;
    bool is_taken = address != context->held->end || !instruction_can_fall_through(last);
    /* Returns from handlers have to be seen each time. */
    if (last->kind == INSTRUCTION_EXCEPTION_RETURN ||
        (context->flow->options.images->is_cortex_m && !leads_to(context->held, address) &&
         map_value(&context->flow->interrupted, address)))
        return;
    if (!held->leaves_by)
        held->successors[is_taken] = next;
    links[next].reached_by |= held->leaves_by;
}

static struct flow_transition classify_whole(const struct branch_context *context)
{
    const struct flow_block *held = context->held;
    const struct instruction *last = &held->instruction;
    uint64_t address = context->next->start;
    if (leads_to(held, address))
        return ordinary(held->code.count);
    if (address == held->last && last->repeats && context->next->code.count == 1)
        return (struct flow_transition){.kind = TRANSITION_ROUND};
    if (instruction_goes_anywhere(last))
        return classify_open_branch(context);
    if (address == held->last) /* it was begun again */
        return ordinary(held->code.count - 1);
    if (last->kind == INSTRUCTION_SYSTEM_CALL || last->kind == INSTRUCTION_TRAP)
        return classify_trap(context);
    return classify_unexpected(context);
}

struct flow_transition flow_classify(struct flow_thread *thread, const uint32_t *ahead,
                                     size_t count, bool is_all)
{
    struct flow *flow = thread->flow;
    const struct flow_block *rows = flow->blocks.rows.items;
    const struct branch_context context = {
        thread, flow, &rows[thread->held], &rows[ahead[0]], ahead, count, is_all,
    };
    uint32_t size = context.held->code.count;
    if (!context.held->code.bytes) /* an instruction that could not be fetched faults */
        return !thread->completed || (flow->options.images->is_cortex_m &&
                                      has_fact(&context, context.next->start, FACT_HANDLER))
                   ? handler_from(&context, 0, context.held->start)
                   : ordinary(size);
    if (thread->completed < size)
        return classify_cut(&context);
    if (is_known_to_follow(flow->blocks.links.items, thread->held, ahead[0]))
        return ordinary(size);

    struct flow_transition transition = classify_whole(&context);
    if (transition.kind != TRANSITION_ORDINARY || transition.completed < size)
        return transition;
    remember(&context);
    if (leaves_handler(flow, context.held, context.next))
        flow_note_return(thread, context.next->start);
    return transition;
}
