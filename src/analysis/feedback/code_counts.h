/* How often each instruction and branch of one binary ran, in any number of recordings and
 * processes together. Addresses are those that it was linked at. */
#pragma once

#include "analysis/subject.h"
#include "binary/binary.h"

#define ADDRESS_OUTSIDE UINT64_MAX /* in another binary, or the kernel */

struct counted_instruction {
    uint64_t address;
    uint64_t runs;
    uint64_t continues; /* how often the one after it came next; after a call, when that returned */
    uint8_t length;
    bool is_call, is_conditional;
};

/* A taken jump or a call. Returns are left out. */
struct counted_branch {
    uint64_t from, to; /* one of them may be ADDRESS_OUTSIDE */
    uint64_t count;
};

typedef VECTOR(struct counted_branch) counted_branch_vector;

struct code_counts {
    struct binary *binary;
    VECTOR(struct counted_instruction) instructions; /* those that ran, by address */
    counted_branch_vector branches;                  /* by `from`, then `to` */
};

/* `wanted` is as for binary_choose(). `counts` is to be deinitialised even after an error. */
MUST_CHECK struct error *code_counts_collect(const struct subject *const *subjects, size_t count,
                                             const char *wanted, struct code_counts *counts);
void code_counts_deinit(struct code_counts *counts);

/* The index of the first instruction at or above an address. */
size_t code_counts_find(const struct code_counts *counts, uint64_t address);

/* The instruction at an address, or NULL. */
struct counted_instruction *code_counts_at(const struct code_counts *counts, uint64_t address);

/* Sorts them, and adds up those that have the same ends. */
void counted_branches_merge(counted_branch_vector *branches);
