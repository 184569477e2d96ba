/* `record --trace --remote`: follows every instruction of a target through its GDB stub. */
#pragma once

#include "capture/session.h"

/* What gsp-trace does otherwise. All zeroes is as `record` has it. */
struct stepping_options {
    bool starts_at_entry; /* of the first image, if there is no start symbol */
    bool waits_for_user;  /* to let QEMU run to the start, from its monitor */
    /* Told each instruction's address, and last that of the stop symbol. */
    void (*listen)(void *context, uint64_t address);
    void *context;
};

MUST_CHECK struct error *stepping_capture_run(struct session *session,
                                              const struct stepping_options *options);
