/* Reads the plugin's descriptions of blocks and files, and makes the flow's blocks of them. */
#pragma once

#include "capture/capture.h"
#include "capture/remote/qemu/emulator.h"
#include "recording/remote/flow.h"

struct described_shape {
    uint32_t block;      /* the flow's, or 0 to pass over */
    uint16_t size;       /* instructions, as the plugin counts them */
    bool ends_in_access; /* so its last instruction has faulted if it made none */
};

struct descriptions {
    const struct capture_request *request;
    struct emulator *emulator;
    struct images *images;
    struct flow *flow;

    uint64_t tail;
    VECTOR(struct described_shape) shapes; /* by the plugin's number */
    enum isa last_isa;
    bool has_page; /* the page of the next block has been described */
    uint64_t page_address;
    uint8_t page[SHARED_PAGE_SIZE];

    /* Of the blocks at addresses that an image has. */
    uint64_t agreeing, differing;
    uint64_t unnamed; /* those that differ, unless the image patches itself */
    struct error *first_difference;
};

/* Set the first four members, and zero the rest. This tells the flow where to start and stop. */
void descriptions_init(struct descriptions *descriptions);
void descriptions_deinit(struct descriptions *descriptions);

/* Takes all that is new. */
MUST_CHECK struct error *descriptions_read(struct descriptions *descriptions);

/* Fails if the code that ran is not the images'. */
MUST_CHECK struct error *descriptions_check_images(struct descriptions *descriptions);

ERROR_RESULT struct error *damaged_log(void);
