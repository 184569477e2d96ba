/* Instructions as text: by Zydis for x86, and by running objdump for other CPUs. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "base/vector.h"

struct code_run {
    enum isa isa;
    bool big_endian;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct disassembled {
    uint64_t address;
    struct instruction instruction;
    uint64_t refers_to; /* the address of an operand that is relative to the pc, or 0 */
    char *text;
};

typedef VECTOR(struct disassembled) disassembly;

/* Appends every instruction of the run. After an error, which only a missing objdump causes, they
 * are still there, with their bytes for text. */
MUST_CHECK struct error *disassemble(const struct code_run *run, disassembly *instructions);
void disassembly_deinit(disassembly *instructions);

/* Decodes as arch.decode() does, but takes bytes that hold no instruction for the shortest there
 * is. */
struct instruction code_run_decode(const struct code_run *run, size_t offset);
