#include "analysis/feedback/code_counts.h"

#include "analysis/feedback/binary_choice.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "base/text.h"
#include "binary/source/map_builder.h"
#include "binary/symbols/symbols.h"

/* One recording's counts on their way into the sum. */
struct adder {
    struct code_counts *counts;
    struct map *rows; /* an address -> its place among the instructions, plus one */
    const struct run_counts *run;
    const struct recording *recording;
    bool *is_chosen; /* by module_id */
};

typedef VECTOR(struct run_counts) run_counts_vector;

static void all_runs_deinit(run_counts_vector *runs)
{
    vector_for_each(run, runs)
        run_counts_deinit(run);
    vector_deinit(runs);
}

void code_counts_deinit(struct code_counts *counts)
{
    vector_deinit(&counts->instructions);
    vector_deinit(&counts->branches);
}

static uint64_t address_in(const struct adder *adder, block_id id, uint64_t address)
{
    module_id module = adder->recording->trace.blocks.items[id].module;
    if (!adder->is_chosen[module] ||
        ((adder->recording->modules.items[module].flags & MODULE_FILE_OFFSETS) &&
         !binary_address_of_offset(adder->counts->binary, address, &address)))
        return ADDRESS_OUTSIDE;
    return address;
}

static uint64_t start_of(const struct adder *adder, block_id id)
{
    return address_in(adder, id, adder->recording->trace.blocks.items[id].address);
}

static void add_instruction(struct adder *adder, struct counted_instruction added)
{
    struct map_entry *row = map_at(adder->rows, added.address);
    if (!row->value) {
        vector_push(&adder->counts->instructions, added);
        row->value = adder->counts->instructions.count;
        return;
    }
    struct counted_instruction *sum = &adder->counts->instructions.items[row->value - 1];
    sum->runs += added.runs;
    sum->continues += added.continues;
    sum->is_call |= added.is_call;
    sum->is_conditional |= added.is_conditional;
}

static void add_block(struct adder *adder, block_id id, struct block_count count)
{
    const struct trace_block *block = &adder->recording->trace.blocks.items[id];
    struct trace_code code = trace_block_code(adder->recording, id);
    uint64_t address = start_of(adder, id);
    if (!count.runs || address == ADDRESS_OUTSIDE)
        return;
    for (uint32_t i = 0; i < code.count; address += code.lengths[i++]) {
        struct counted_instruction added = {address, count.runs, count.runs, code.lengths[i]};
        if (i + 1 == code.count) {
            added.continues -= count.taken;
            added.is_call = block->last_kind == INSTRUCTION_CALL;
            added.is_conditional = block->last_conditional;
        }
        add_instruction(adder, added);
    }
}

static bool decode(struct binary *binary, uint64_t address, struct instruction *instruction)
{
    const struct arch *arch = arch_of_isa(binary_isa_at(binary, address));
    size_t size;
    const uint8_t *bytes = binary_bytes_at(binary, address, &size);
    return arch && bytes && arch->decode(bytes, size, address, instruction);
}

static bool can_run_straight(struct binary *binary, uint64_t address, uint64_t last)
{
    struct instruction instruction;
    for (; address <= last && decode(binary, address, &instruction); address += instruction.length)
        if (address == last || !instruction_can_fall_through(&instruction))
            return address == last;
    return false;
}

/* The code between two branch records. False if it cannot have run so. */
static bool add_straight_run(struct adder *adder, uint64_t address, uint64_t last, uint64_t count)
{
    struct binary *binary = adder->counts->binary;
    if (!can_run_straight(binary, address, last))
        return false;
    struct instruction instruction;
    for (; address <= last && decode(binary, address, &instruction); address += instruction.length)
        add_instruction(adder, (struct counted_instruction){
                                   address, count, address < last ? count : 0, instruction.length,
                                   instruction.kind == INSTRUCTION_CALL, instruction.conditional});
    return true;
}

static void add_straight_runs(struct adder *adder)
{
    uint64_t all = 0, impossible = 0;
    map_for_each(run, &adder->run->straight_runs) {
        uint64_t first = start_of(adder, (block_id)(run->key >> 32));
        uint64_t last = start_of(adder, (block_id)run->key);
        if (first == ADDRESS_OUTSIDE)
            continue;
        all += run->value;
        if (last == ADDRESS_OUTSIDE || !add_straight_run(adder, first, last, run->value))
            impossible += run->value;
    }
    const struct subject *subject = adder->run->subject;
    if (impossible)
        progress_notice(subject->progress,
                        "%s: %s of %s stretches between branch records do not fit the code and are "
                        "left out; perf record -b records every kind of branch",
                        subject->name, text_count(impossible).text, text_count(all).text);
}

/* A branch record does not say its kind. From outside, only a call leads to a function's start. */
static bool is_jump_or_call(struct binary *binary, struct counted_branch branch)
{
    if (branch.from == ADDRESS_OUTSIDE) {
        const struct symbol *symbol = binary_function_at(binary, branch.to);
        return symbol && symbol->address == branch.to;
    }
    struct instruction instruction;
    return decode(binary, branch.from, &instruction) &&
           (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_CALL) &&
           (instruction.indirect || instruction.target == branch.to);
}

static void add_edge(struct adder *adder, const struct trace_edge *edge)
{
    struct counted_branch branch = {
        address_in(adder, edge->from, trace_block_last_address(adder->recording, edge->from)),
        start_of(adder, edge->to), edge->count};
    if ((branch.from != ADDRESS_OUTSIDE || branch.to != ADDRESS_OUTSIDE) &&
        (!adder->run->is_sampled || is_jump_or_call(adder->counts->binary, branch)))
        vector_push(&adder->counts->branches, branch);
}

static void add_recording(struct code_counts *counts, struct map *rows,
                          const struct run_counts *run)
{
    const struct recording *recording = run->subject->recording;
    AUTO_FREE bool *is_chosen = memory_allocate(recording->modules.count, sizeof(bool));
    for (module_id module = 1; module < recording->modules.count; module++)
        is_chosen[module] = binary_is_module(counts->binary, recording, module);
    struct adder adder = {counts, rows, run, recording, is_chosen};
    if (run->is_sampled)
        add_straight_runs(&adder);
    else
        for (block_id id = 1; id < run->trace.blocks.count; id++)
            add_block(&adder, id, run->trace.blocks.items[id]);
    vector_for_each(edge, &run->trace.edges)
        add_edge(&adder, edge);
}

static int compare_branches(const void *first, const void *second)
{
    const struct counted_branch *a = first, *b = second;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

void counted_branches_merge(counted_branch_vector *branches)
{
    vector_sort(branches, compare_branches);
    size_t kept = 0;
    vector_for_each(branch, branches) {
        if (kept && compare_branches(&branches->items[kept - 1], branch) == 0)
            branches->items[kept - 1].count += branch->count;
        else
            branches->items[kept++] = *branch;
    }
    branches->count = kept;
}

size_t code_counts_find(const struct code_counts *counts, uint64_t address)
{
    return address ? COUNT_AT_OR_BELOW(&counts->instructions, address, address - 1) : 0;
}

struct counted_instruction *code_counts_at(const struct code_counts *counts, uint64_t address)
{
    size_t index = code_counts_find(counts, address);
    bool found =
        index < counts->instructions.count && counts->instructions.items[index].address == address;
    return found ? &counts->instructions.items[index] : NULL;
}

/* A call returned as often as the instruction after it ran without being branched to. */
static void count_returns(struct code_counts *counts)
{
    AUTO(map_deinit) struct map arrivals = {0};
    vector_for_each(branch, &counts->branches)
        map_at(&arrivals, branch->to)->value += branch->count;
    vector_for_each(call, &counts->instructions) {
        const struct counted_instruction *next =
            call->is_call ? code_counts_at(counts, call->address + call->length) : NULL;
        if (next)
            call->continues = next->runs - MIN(next->runs, map_value(&arrivals, next->address));
    }
}

struct error *code_counts_collect(const struct subject *const *subjects, size_t count,
                                  const char *wanted, struct code_counts *counts)
{
    *counts = (struct code_counts){0};
    AUTO(all_runs_deinit) run_counts_vector runs = {0};
    vector_resize(&runs, count);
    for (size_t i = 0; i < count; i++)
        TRY(run_counts_collect(subjects[i], &runs.items[i]));
    TRY(binary_choose(runs.items, count, wanted, &counts->binary));
    const char *path = binary_info(counts->binary)->path;
    if (!wanted)
        progress_notice(subjects[0]->progress, "the profile is of %s; --module chooses another",
                        path);

    AUTO(map_deinit) struct map rows = {0};
    vector_for_each(run, &runs)
        add_recording(counts, &rows, run);
    if (!counts->instructions.count)
        return error_create("no code of %s ran in what was chosen of %s", path, subjects[0]->name);
    SORT_BY_ADDRESS(&counts->instructions, address);
    counted_branches_merge(&counts->branches);
    count_returns(counts);
    return NULL;
}
