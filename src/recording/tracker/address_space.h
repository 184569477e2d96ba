/* The code that is mapped in one process now. Each change also goes into the recording's rows. */
#pragma once

#include "recording/model/recording.h"

struct binary;

struct code_region {
    uint64_t start, end; /* at run time */
    uint64_t bias;
    module_id module;
    struct binary *binary; /* NULL if there is no file, or it could not be opened */
};

struct mapped_region {
    struct code_region code; /* it holds its binary */
    uint64_t file_offset, inode;
    uint32_t row; /* in the recording's mappings */
};

typedef VECTOR(struct mapped_region) region_vector;

/* Regions are kept in short runs, so that a change moves few of them however many there are. */
struct region_run {
    uint64_t start;        /* of its first region */
    region_vector regions; /* never empty */
};

struct address_space {
    struct recording *recording;
    process_id process;             /* none for the kernel */
    VECTOR(struct region_run) runs; /* by rising address, and without overlaps */
};

/* Declares `region`, a pointer to each in turn. It is two loops, so `break` does not leave it. */
#define address_space_for_each(region, space) \
    vector_for_each(run_, &(space)->runs) \
        vector_for_each(region, &run_->regions)

/* Leaves the rows as they are. */
void address_space_deinit(struct address_space *space);

const struct mapped_region *address_space_find(const struct address_space *space, uint64_t address);

/* Replaces whatever it overlaps. The region's `row` is ignored. */
void address_space_map(struct address_space *space, const struct mapped_region *region,
                       uint64_t time);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time);

/* Gives each region a new row, after the recording was cleared. */
void address_space_add_rows(struct address_space *space, uint64_t time);
