/* Whether code can ever leave its function, from the instructions that its branches lead to. */
#pragma once

#include "recording/remote/target_image.h"

enum return_path {
    RETURN_PATH_POSSIBLE, /* also where that cannot be told */
    RETURN_PATH_NONE,
    RETURN_PATH_SPINS, /* it does not call anything either */
};

/* From an address as linked. */
enum return_path return_path_from(const struct target_image *image, enum isa isa, uint64_t address);
