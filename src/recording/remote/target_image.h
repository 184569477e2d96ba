/* One ELF file of a remote target, and where it is loaded. */
#pragma once

#include "binary/binary.h"

struct instruction_set_mark {
    uint64_t address; /* as linked */
    enum isa isa;
};

struct target_image {
    struct binary *binary;
    uint64_t bias;
    bool has_address; /* the user gave one */
    bool placed;      /* it is among the process's mappings */
    bool checked;     /* against the target's memory */
    /* A kernel that rewrites its own instructions, so that some rightly differ from the file's. */
    bool patches_itself;
    /* Other code may run at its addresses, as a kernel's programs do, so its bytes identify it. */
    bool is_overlay;
    bool overlaps;   /* another image */
    bool is_program; /* a kernel has started it */
    bool has_run;    /* of an overlay: its bytes were found */
    uint32_t module;
    /* On ARM, where ARM and Thumb code begin, and with ISA_UNKNOWN where data does. */
    VECTOR(struct instruction_set_mark) marks;
};
