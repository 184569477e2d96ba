/* Which registers a stub has, and where they are in its packets. */
#pragma once

#include "arch/arch.h"
#include "capture/remote/protocol/xml.h"

/* The general registers come first, by DWARF number. */
enum register_role {
    ROLE_PC = ARCH_REGISTER_COUNT,
    ROLE_STATUS,        /* ARM's cpsr or xpsr */
    ROLE_PROCESS_STACK, /* a Cortex-M's psp */
    ROLE_CODE_SEGMENT,  /* x86's cs, cr0 and efer, which tell its mode */
    ROLE_CONTROL,
    ROLE_EXTENDED_FEATURES,
    ROLE_PAGE_TABLE, /* the root of the address space */
    ROLE_COUNT,
};

struct register_place {
    uint32_t number; /* in `p` packets and stop replies */
    uint32_t offset; /* bytes into the reply to `g`, which may end before it */
    uint32_t size;   /* bytes; 0 if the stub has no such register */
};

struct layout {
    const struct arch *arch;
    bool is_cortex_m;
    struct register_place places[ROLE_COUNT];
};

/* From a target description whose includes have been put in. Where it lists no registers, they are
 * as GDB assumes for the CPU, which is `expected` if it does not name one. That may be NULL. */
MUST_CHECK struct error *layout_init(struct layout *layout, xml_document *description,
                                     const struct arch *expected);

/* Whether a CPU can run code that was built for `code`, as an x86-64 runs i386 code. */
bool layout_runs(const struct layout *layout, const struct arch *code);

/* The values of some of the registers. */
struct register_file {
    uint64_t values[ROLE_COUNT];
    uint64_t known; /* a bit for each role */
};

static inline bool register_file_has(const struct register_file *file, unsigned role)
{
    return file->known >> role & 1;
}

/* Takes a value in the target's byte order, unless the stub says that it has none. */
void register_file_parse(struct register_file *file, const struct layout *layout, unsigned role,
                         const char *hex);

/* The general registers, as code that was built for `code` numbers them. */
struct registers register_file_general(const struct register_file *file,
                                       const struct layout *layout, const struct arch *code);
