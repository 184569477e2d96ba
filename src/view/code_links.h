/* Where an instruction of a listing leads. */
#pragma once

#include "analysis/source/annotation.h"

/* The other function that it calls or jumps to, if the recording knows that one; else none. */
function_id code_callee(struct recording *recording, const struct annotation *annotation,
                        const struct annotated_instruction *instruction);

/* The place in the listing of the instruction that holds an address, or SIZE_MAX. */
size_t code_find_address(const struct annotation *annotation, uint64_t address);
