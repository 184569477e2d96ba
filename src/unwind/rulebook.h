/* The rules of one binary, each worked out once. Addresses are those that it was linked at. */
#pragma once

#include "binary/binary.h"
#include "unwind/rule.h"

struct rulebook;

/* It lives in the binary, and ends with it. NULL for a CPU that footfall does not know. */
struct rulebook *rulebook_of(struct binary *binary);

const struct code_view *rulebook_code(const struct rulebook *book);

/* The rule for an instruction, or for the call that returns to `address`. Never NULL. */
const struct frame_rule *rulebook_find(struct rulebook *book, uint64_t address, bool is_return);

/* A rule in terms of the stack pointer, from the function's prologue, for when the usual one needs
 * a register that is not known. RULE_NONE if there is none, as after alloca(). */
const struct frame_rule *rulebook_find_by_prologue(struct rulebook *book, uint64_t address,
                                                   bool is_return);

/* A rule from the instructions alone, for when call frame information is wrong, as hand-written
 * assembly's can be. */
const struct frame_rule *rulebook_find_by_code(struct rulebook *book, uint64_t address,
                                               bool is_return);

/* The rule for an instruction, but from the code itself in a prologue or an epilogue. On CPUs with
 * a link register, call frame information often describes only the body: clang 14's does. */
const struct frame_rule *rulebook_find_checked(struct rulebook *book, uint64_t address);

/* Whether a word that is not known to be a return address can be one. */
bool rulebook_can_return_to(struct rulebook *book, uint64_t address);

struct cursor rulebook_expression(const struct rulebook *book, const struct frame_rule *rule,
                                  struct term term);
