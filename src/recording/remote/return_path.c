#include "recording/remote/return_path.h"

#include "base/map.h"
#include "binary/symbols/symbols.h"

enum {
    INSTRUCTION_LIMIT = 1024
};

enum return_path return_path_from(const struct target_image *image, enum isa isa, uint64_t address)
{
    struct address_range function = {address, UINT64_MAX};
    if (!binary_function_over(image->binary, address, &function))
        return RETURN_PATH_POSSIBLE;
    AUTO(map_deinit) struct map seen = {0};
    AUTO(vector_deinit) u64_vector pending = {0};
    enum return_path return_path = RETURN_PATH_SPINS;
    unsigned guarded = 0; /* instructions that a Thumb `it` still covers */
    vector_push(&pending, address);
    while (pending.count) {
        address = pending.items[--pending.count];
        if (map_find(&seen, address))
            continue;
        map_add(&seen, address);
        size_t size = 0;
        const uint8_t *bytes = binary_bytes_at(image->binary, address, &size);
        struct instruction instruction;
        if (address < function.start || address >= function.end || seen.count > INSTRUCTION_LIMIT ||
            !bytes || !arch_of_isa(isa)->decode(bytes, size, address, &instruction))
            return RETURN_PATH_POSSIBLE;
        instruction.conditional |= guarded > 0;
        guarded = guarded ? guarded - 1 : instruction.guards;
        bool calls = instruction.kind == INSTRUCTION_CALL;
        if (!calls && instruction_goes_anywhere(&instruction))
            return RETURN_PATH_POSSIBLE;
        if (calls || instruction.kind == INSTRUCTION_SYSTEM_CALL)
            return_path = RETURN_PATH_NONE;
        if (instruction.kind == INSTRUCTION_JUMP)
            vector_push(&pending, instruction.target);
        /* A compiler puts nothing after a call that does not return. */
        uint64_t next = address + instruction.length;
        if (calls ? next < function.end
                  : instruction.kind != INSTRUCTION_JUMP || instruction.conditional)
            vector_push(&pending, next);
    }
    return return_path;
}
