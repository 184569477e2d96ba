/*
 * BOLT's .fdata: a line for each edge between basic blocks, and for each call.
 *
 *     1 main 1c 1 parse/1 0 0 250      from main+0x1c to parse+0, never mispredicted, 250 times
 *
 * BOLT drops the whole profile of a function in which one line is no edge of its own graph. So a
 * fall-through is written only where BOLT is sure to begin a block.
 */
#include "formats/feedback/bolt_blocks.h"
#include "formats/feedback/request.h"
#include <ctype.h>
#include <inttypes.h>

static struct error *check_binary(struct binary *binary, const bolt_function_vector *functions,
                                  struct progress *progress)
{
    const struct binary_info *info = binary_info(binary);
    struct section section;
    if (info->isa != ISA_X86_64 && info->isa != ISA_AARCH64 && info->isa != ISA_RISCV64)
        return error_remedy(
            error_create("BOLT takes only x86-64, AArch64 and RISC-V 64 code, which %s is not",
                         info->path),
            "write a profile for clang with -f llvm");
    if (!functions->count)
        return error_remedy(error_create("%s is stripped, and BOLT needs its symbols", info->path),
                            "link it without -s and with -Wl,-q, or name an unstripped copy with "
                            "--module PATH");
    if (binary_section(binary, ".note.bolt_info", &section))
        return error_remedy(error_create("%s has been through BOLT already", info->path),
                            "record the binary that the linker made");
    if (!binary_section(binary, ".rela.text", &section))
        progress_notice(progress,
                        "%s has no relocations, so BOLT cannot move its functions: link it with "
                        "-Wl,-q (--emit-relocs)",
                        info->path);
    return NULL;
}

static void add_fall_throughs(const struct code_counts *counts,
                              const bolt_function_vector *functions, counted_branch_vector *edges)
{
    AUTO(map_deinit) struct map targets = {0};
    bolt_find_targets(counts->binary, functions, &targets);
    vector_for_each(branch, &counts->branches) {
        const struct bolt_function *function = bolt_function_at(functions, branch->from);
        if (function && function == bolt_function_at(functions, branch->to))
            map_at(&targets, branch->to);
    }
    vector_for_each(instruction, &counts->instructions) {
        uint64_t next = instruction->address + instruction->length;
        if (instruction->continues && (instruction->is_conditional || map_find(&targets, next)) &&
            bolt_function_at(functions, instruction->address) == bolt_function_at(functions, next))
            vector_push(
                edges, (struct counted_branch){instruction->address, next, instruction->continues});
    }
}

static void put_place(FILE *output, const bolt_function_vector *functions, uint64_t address)
{
    const struct bolt_function *function = bolt_function_at(functions, address);
    if (!function) {
        fputs("0 [unknown] 0 ", output);
        return;
    }
    fputs("1 ", output);
    for (const char *letter = function->name; *letter; letter++) {
        if (*letter == ' ' || *letter == '\\')
            putc('\\', output);
        putc(iscntrl((unsigned char)*letter) ? '?' : *letter, output);
    }
    if (function->number)
        fprintf(output, "/%" PRIu32, function->number);
    fprintf(output, " %" PRIx64 " ", address - function->address);
}

static struct error *write_bolt(const struct export_request *request)
{
    AUTO(code_counts_deinit) struct code_counts counts = {0};
    TRY(code_counts_of_request(request, &counts));
    AUTO(vector_deinit) bolt_function_vector functions = {0};
    bolt_functions_list(counts.binary, &functions);
    TRY(check_binary(counts.binary, &functions, request->subject->progress));

    AUTO(vector_deinit) counted_branch_vector edges = {0};
    vector_for_each(branch, &counts.branches)
        vector_push(&edges, *branch);
    add_fall_throughs(&counts, &functions, &edges);
    vector_for_each(edge, &edges) {
        edge->from = bolt_function_at(&functions, edge->from) ? edge->from : ADDRESS_OUTSIDE;
        edge->to = bolt_function_at(&functions, edge->to) ? edge->to : ADDRESS_OUTSIDE;
    }
    counted_branches_merge(&edges);
    vector_for_each(edge, &edges) {
        if (edge->from == ADDRESS_OUTSIDE && edge->to == ADDRESS_OUTSIDE)
            continue;
        put_place(request->output, &functions, edge->from);
        put_place(request->output, &functions, edge->to);
        fprintf(request->output, "0 %" PRIu64 "\n", edge->count);
    }
    return NULL;
}

static const struct exporter bolt_exporter = {
    .name = "bolt",
    .description = "branch counts for llvm-bolt -data",
    .suffixes = {".fdata"},
    .merges_traces = true,
    .takes_module = true,
    .write = write_bolt,
};

REGISTRY_ADD(exporter, bolt_exporter);
