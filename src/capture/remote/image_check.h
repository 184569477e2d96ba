/* Whether an image is what the target has in memory. A wrong one would give wrong names that look
 * right. */
#pragma once

#include "capture/remote/target.h"

struct image_verdict {
    bool differs; /* false too if that memory is blank or cannot be read: it is not loaded yet */
    uint64_t address; /* of the first difference */
};

/* Compares the image's largest section of code, or samples of it if that is large. */
MUST_CHECK struct error *image_check(struct stub *stub, const struct target_image *image,
                                     struct image_verdict *verdict);

/* Fails if an image differs. While a boot loader runs, that only gets a notice. */
MUST_CHECK struct error *image_check_all(struct remote_target *target);
/* Fails if the image that holds an address differs, the first time that it is asked. */
MUST_CHECK struct error *image_check_at(struct remote_target *target, uint64_t address);
