/* The instructions of a halted target, read from its memory and kept for as long as is safe. */
#pragma once

#include "capture/remote/target.h"
#include "recording/remote/flow.h"

struct remote_instruction {
    uint64_t address;
    uint32_t block; /* the flow's */
    enum isa isa;
    struct instruction decoded; /* its length is 0 if it cannot be read or decoded */
    bool is_in_image, is_in_overlay;
    size_t overlay; /* as images->overlay was */
};

enum {
    CODE_WINDOW_SIZE = 256
};

struct fetcher {
    struct remote_target *target;
    struct flow *flow;
    bool libraries_may_be_new; /* the caller sets it after a system call */

    /* Code in an image is taken to stay as it was first read, until it behaves otherwise. */
    VECTOR(struct remote_instruction) known;
    struct map index; /* address -> row of `known`, plus one */

    bool knows_overlay; /* the last instruction was in one */
    bool in_real_mode;  /* an x86 was, when last asked, with this segment */
    uint64_t code_segment;

    /* The memory that was read last. */
    uint64_t window_address;
    size_t window_size;
    uint8_t window[CODE_WINDOW_SIZE];
};

/* Set the first two members, and zero the rest. */
void fetcher_deinit(struct fetcher *fetcher);

/* On ARM, an image that tells Thumb code from ARM code prevails over `isa`. */
MUST_CHECK struct error *fetcher_fetch(struct fetcher *fetcher, uint64_t address, enum isa isa,
                                       struct remote_instruction *instruction);

/* The instruction that a thread stands at, which may take more of its registers to find. */
MUST_CHECK struct error *fetcher_fetch_at(struct fetcher *fetcher, uint64_t thread,
                                          struct register_file *registers,
                                          struct remote_instruction *instruction);

/* The instruction at an address, and any code outside the images, may have changed. */
void fetcher_invalidate(struct fetcher *fetcher, uint64_t address);

/* Whether an image has a call that ends at an address. */
bool fetcher_follows_call(const struct fetcher *fetcher, const struct remote_instruction *at);

static inline uint64_t remote_instruction_end(const struct remote_instruction *instruction)
{
    return instruction->address + instruction->decoded.length;
}

static inline bool remote_instruction_leads_to(const struct remote_instruction *instruction,
                                               uint64_t address)
{
    return instruction_leads_to(&instruction->decoded, instruction->address, address);
}
