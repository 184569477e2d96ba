/* What a 32-bit ARM ELF file tells beyond the usual: its profile, where its Thumb code is, and on
 * a Cortex-M its exception handlers. */
#pragma once

#include "recording/remote/target_image.h"

/* A Cortex-M's exceptions with these numbers are faults. */
enum {
    CORTEX_M_HARD_FAULT = 3,
    CORTEX_M_FAULT_END = 8
};

const char *cortex_m_fault_name(unsigned number);

bool arm_image_is_cortex_m(struct binary *binary);

/* Fills image->marks from the mapping symbols $a and $t. */
void arm_image_read_marks(struct target_image *image);
/* At a link address. ISA_UNKNOWN if neither those nor a function's symbol tell. */
enum isa arm_image_isa_at(const struct target_image *image, uint64_t linked);

/* Appends the handlers other than reset, if a segment begins with a vector table. */
void arm_image_read_vector_table(const struct target_image *image, u64_vector *handlers,
                                 uint64_t faults[CORTEX_M_FAULT_END]);
