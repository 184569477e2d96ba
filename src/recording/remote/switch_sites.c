#include "recording/remote/switch_sites.h"

#include "unwind/code_flow.h"
#include <elf.h>

/* By DWARF number. Only a trap's entry has a reason to save the second. */
static const struct {
    uint8_t preserved, scratch;
} marker_registers[ISA_COUNT] = {
    [ISA_X86_64] = {3, 2}, /* rbx, rcx */
    [ISA_I386] = {3, 1},   /* ebx, ecx */
    [ISA_AARCH64] = {19, 9}, [ISA_ARM] = {4, 12},    [ISA_THUMB] = {4, 12},
    [ISA_RISCV32] = {9, 6},  [ISA_RISCV64] = {9, 6}, /* s1, t1 */
};

struct found_site {
    uint64_t address;
    struct switch_site site;
};

/* What one function, or the code from one label to the next, does. */
struct switch_routine {
    VECTOR(struct found_site) sites;
    uint8_t flags; /* of all its sites */
    bool loads_stack, copies_stack, returns_from_exception, saves_scratch;
    bool has_frame_pointer;
    u64_vector exits; /* where it goes on with a new stack, before it has restored anything */

    /* Since the last branch. */
    bool just_loaded_stack, just_restored;
    bool follows_constant; /* RISC-V's auipc, which makes the next jump a direct one */
};

static void routine_deinit(struct switch_routine *routine)
{
    vector_deinit(&routine->sites);
    vector_deinit(&routine->exits);
}

static void add_site(struct switch_routine *routine, uint64_t address, uint8_t flags,
                     int64_t offset)
{
    routine->flags |= flags;
    vector_push(&routine->sites, (struct found_site){address, {flags, (uint8_t)offset}});
}

/* Arithmetic that is not understood makes room on the same stack. But RISC-V swaps with a CSR. */
static bool loads_stack(const struct arch *arch, const struct effect *effect, const uint8_t *bytes)
{
    if (effect->number != arch->stack_pointer || effect->kind == EFFECT_STORE)
        return false;
    if (effect->kind == EFFECT_CLOBBER)
        return arch->elf_machine == EM_RISCV && (bytes[0] & 0x7f) == 0x73;
    return effect->kind == EFFECT_LOAD ||
           (effect->base != arch->stack_pointer && effect->base != arch->frame_pointer);
}

static void note_effects(struct switch_routine *routine, const struct arch *arch, uint64_t address,
                         const uint8_t *bytes, const struct effects *effects)
{
    int64_t moved = 0, lowest = INT64_MAX, marker = 0;
    uint8_t flags = 0;
    bool switches = effects->sets_other_stack;
    for (const struct effect *effect = effects->list; effect < effects->list + effects->count;
         effect++) {
        bool stores = effect->kind == EFFECT_STORE;
        switches |= loads_stack(arch, effect, bytes);
        if (effect->kind == EFFECT_SET && effect->number == effect->base)
            moved += effect->offset;
        else if (effect->kind == EFFECT_SET && effect->base == arch->stack_pointer)
            *(effect->number == arch->frame_pointer ? &routine->has_frame_pointer
                                                    : &routine->copies_stack) = true;
        if (!stores && effect->kind != EFFECT_LOAD)
            continue;
        lowest = MIN(lowest, moved + effect->offset);
        routine->saves_scratch |= stores && effect->number == marker_registers[arch->isa].scratch;
        if (effect->number == marker_registers[arch->isa].preserved) {
            flags = stores ? SITE_SAVE : SITE_RESTORE;
            marker = moved + effect->offset;
        }
    }
    if (flags)
        add_site(routine, address, flags, marker - lowest);
    /* Code that calls on another stack comes back to its own. */
    if (switches && routine->sites.count &&
        vector_last(&routine->sites)->site.flags == SITE_START &&
        address - vector_last(&routine->sites)->address <= ARCH_LONGEST_INSTRUCTION / 2)
        routine->sites.count--;
    routine->just_restored |= flags == SITE_RESTORE;
    routine->just_loaded_stack |= switches;
    routine->loads_stack |= switches;
}

static void note_branch(struct switch_routine *routine, const struct instruction *instruction,
                        uint64_t address, struct address_range extent)
{
    bool is_jump = instruction->kind == INSTRUCTION_JUMP;
    bool leaves = is_jump && !instruction->indirect &&
                  instruction->target - extent.start >= extent.end - extent.start;
    bool is_computed = instruction_goes_anywhere(instruction) && !routine->follows_constant;
    routine->returns_from_exception |= instruction->kind == INSTRUCTION_EXCEPTION_RETURN;
    if ((routine->just_loaded_stack && routine->just_restored && (leaves || is_computed)) ||
        instruction->kind == INSTRUCTION_EXCEPTION_RETURN ||
        (instruction->kind == INSTRUCTION_RETURN && routine->flags & SITE_RESTORE))
        add_site(routine, address, SITE_RESUME, 0);
    else if (routine->just_loaded_stack && is_computed)
        add_site(routine, address, SITE_START, 0);
    else if (routine->loads_stack && leaves)
        vector_push(&routine->exits, instruction->target);
    if (!instruction->conditional)
        routine->just_loaded_stack = routine->just_restored = false;
}

static const uint8_t *bytes_at(const void *binary, uint64_t address, size_t *available)
{
    return binary_bytes_at(binary, address, available);
}

static void read_routine(struct switch_routine *routine, const struct target_image *image,
                         struct address_range extent)
{
    const struct binary_info *info = binary_info(image->binary);
    struct effects effects = {0};
    for (uint64_t address = extent.start; address < extent.end;) {
        const struct arch *arch =
            arch_of_isa(info->isa == ISA_ARM ? arm_image_isa_at(image, address) : info->isa);
        struct code_view code = {arch, arch ? code_partial_reader_of(arch) : NULL, bytes_at,
                                 image->binary};
        if (!arch || !code_decode(&code, address, &effects)) { /* constants */
            effects.instruction.kind = INSTRUCTION_TRAP;
            address += info->isa == ISA_X86_64 || info->isa == ISA_I386 ? 1 : 2;
            continue;
        }
        const uint8_t *bytes = bytes_at(image->binary, address, &(size_t){0});
        note_effects(routine, arch, address, bytes, &effects);
        if (trace_kind_branches(effects.instruction.kind))
            note_branch(routine, &effects.instruction, address, extent);
        routine->follows_constant = arch->elf_machine == EM_RISCV && (bytes[0] & 0x7f) == 0x17;
        address += effects.instruction.length;
    }
    if (routine->loads_stack && effects.instruction.kind == INSTRUCTION_PLAIN)
        vector_push(&routine->exits, extent.end);
}

static void keep_sites(struct switch_sites *sites, const struct switch_routine *routine,
                       uint64_t bias, uint8_t wanted)
{
    vector_for_each(found, &routine->sites)
        if (found->site.flags & wanted)
            map_at(&sites->sites, found->address + bias)->value |=
                found->site.flags | found->site.offset << 8;
}

static bool is_in_vector_table(const struct images *images, uint64_t address)
{
    vector_for_each(handler, &images->vector_table)
        if (*handler == address)
            return true;
    return false;
}

/* Code that ends a switch under a label of its own. */
static void follow_exit(struct switch_sites *sites, const struct target_image *image,
                        uint64_t address)
{
    AUTO(routine_deinit) struct switch_routine rest = {0};
    const struct symbol *function = binary_function_at(image->binary, address);
    if (function)
        read_routine(&rest, image,
                     (struct address_range){address, function->address + function->size});
    if ((rest.flags & (SITE_SAVE | SITE_RESTORE | SITE_RESUME)) != (SITE_RESTORE | SITE_RESUME))
        return;
    keep_sites(sites, &rest, image->bias, SITE_RESTORE | SITE_RESUME);
    sites->has_scheduler = true;
}

static void scan_routine(struct switch_sites *sites, const struct images *images,
                         const struct target_image *image, struct address_range extent)
{
    AUTO(routine_deinit) struct switch_routine routine = {0};
    read_routine(&routine, image, extent);
    uint64_t start = extent.start + image->bias;
    bool only_saves = (routine.flags & (SITE_SAVE | SITE_RESTORE)) == SITE_SAVE;
    bool may_switch =
        routine.loads_stack || routine.returns_from_exception || is_in_vector_table(images, start);
    bool is_trap_entry =
        !images->is_cortex_m && (routine.returns_from_exception ||
                                 (routine.saves_scratch && (only_saves || routine.loads_stack)));
    /* Start-up code is no task, and a copy of the stack pointer is there to be put back. */
    bool may_start = !is_trap_entry && !routine.copies_stack && start != images_entry(image);
    uint8_t wanted = (may_switch || only_saves ? SITE_SAVE : 0) | (may_start ? SITE_START : 0);
    if (may_switch && routine.flags & SITE_RESUME && routine.flags & SITE_RESTORE)
        wanted |= SITE_RESTORE | SITE_RESUME;
    keep_sites(sites, &routine, image->bias, wanted);
    sites->has_scheduler |=
        routine.loads_stack && routine.flags & wanted & (SITE_RESUME | SITE_START);
    if (is_trap_entry)
        map_at(&sites->sites, start)->value |= SITE_TRAP_ENTRY;
    /* A function with an array of variable size also loads the stack pointer. */
    if (routine.loads_stack && wanted & SITE_RESUME && !routine.has_frame_pointer)
        map_at(&sites->sites, start)->value |= SITE_SWITCHER;
    vector_for_each(exit, &routine.exits)
        follow_exit(sites, image, *exit);
}

static void scan_image(struct switch_sites *sites, const struct images *images,
                       const struct target_image *image)
{
    vector_for_each(segment, &binary_info(image->binary)->segments) {
        uint64_t end = segment->address + segment->file_size;
        for (uint64_t address = segment->address; segment->executable && address < end;) {
            struct address_range extent = {address, end};
            if (binary_function_over(image->binary, address, &extent))
                scan_routine(sites, images, image, (struct address_range){address, extent.end});
            address = MAX(extent.end, address + 1);
        }
    }
}

void switch_sites_find(struct switch_sites *sites, const struct images *images)
{
    *sites = (struct switch_sites){0};
    vector_for_each(image, &images->list)
        if (!image->overlaps)
            scan_image(sites, images, image);
    for (unsigned number = 0; number < CORTEX_M_FAULT_END; number++)
        if (images->fault_handlers[number])
            map_at(&sites->sites, images->fault_handlers[number])->value |= SITE_TRAP_ENTRY;
    if (!sites->has_scheduler)
        map_for_each(entry, &sites->sites)
            entry->value &= SITE_TRAP_ENTRY;
}

void switch_sites_deinit(struct switch_sites *sites)
{
    map_deinit(&sites->sites);
}
