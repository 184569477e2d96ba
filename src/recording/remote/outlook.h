/* Whether code can ever leave its function, from the instructions that its branches lead to. */
#pragma once

#include "recording/remote/target_image.h"

enum outlook {
    OUTLOOK_MAY_RETURN, /* also where that cannot be told */
    OUTLOOK_NEVER_RETURNS,
    OUTLOOK_SPINS, /* it does not call anything either */
};

/* From an address as linked. */
enum outlook outlook_from(const struct target_image *image, enum isa isa, uint64_t address);
