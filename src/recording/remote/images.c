#include "recording/remote/images.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

enum {
    IMAGE_LIMIT = 4096
};

static struct target_image *add_image(struct images *images, struct binary *binary)
{
    struct section section;
    struct symbol symbol;
    struct target_image image = {
        .binary = binary,
        .patches_itself = binary_section(binary, ".altinstructions", &section) ||
                          binary_section(binary, "__jump_table", &section) ||
                          binary_find_symbol(binary, "linux_banner", &symbol),
    };
    if (binary_info(binary)->elf_machine == EM_ARM)
        arm_image_read_marks(&image);
    return vector_push(&images->list, image);
}

static struct error *open_one(struct images *images, const char *argument)
{
    struct image opened;
    TRY(binaries_open_image(images->binaries, argument, &opened));
    const struct binary_info *info = binary_info(opened.binary);
    const struct arch *arch = arch_of_isa(info->isa);
    if (!arch || info->big_endian)
        return error_remedy(error_create("%s is for a CPU that footfall cannot follow", info->path),
                            "it knows x86-64, i386, AArch64, ARM and RISC-V, little-endian");
    if (!info->segments.count)
        return error_remedy(error_create("%s has nothing to load", info->path),
                            "give the linked program, not an object file");
    struct target_image *image = add_image(images, opened.binary);
    image->bias = opened.bias;
    image->has_address = strcmp(argument, info->path) != 0;
    images->arch = images->arch ?: arch;
    images->is_cortex_m |= arch->elf_machine == EM_ARM && arm_image_is_cortex_m(opened.binary);
    if (images->is_cortex_m)
        arm_image_read_vector_table(image, &images->vector_table, images->fault_handlers);
    return NULL;
}

struct error *images_open(struct images *images, struct binaries *binaries,
                          const string_vector *arguments)
{
    images->binaries = binaries;
    vector_for_each(argument, arguments)
        TRY(open_one(images, *argument));
    return NULL;
}

void images_deinit(struct images *images)
{
    vector_for_each(image, &images->list)
        vector_deinit(&image->marks);
    vector_deinit(&images->list);
    vector_deinit(&images->vector_table);
}

static const char *path_of(const struct target_image *image)
{
    return binary_info(image->binary)->path;
}

struct tracked_thread *images_attach(struct images *images, struct recording *recording,
                                     struct tracker *tracker, uint32_t pid, uint32_t tid)
{
    recording->info.isa = (uint8_t)images->arch->isa;
    recording->info.word_size = images->arch->word_size;
    recording->info.big_endian = false;
    struct tracked_thread *thread = tracker_thread(tracker, pid, tid, recording->info.start_time);
    const char *name = images->list.count ? file_base_name(path_of(images->list.items)) : "target";
    tracker_rename(tracker, thread, name);
    images->tracker = tracker;
    images->process = thread->process;
    images->process->isa = images->arch->isa;
    return thread;
}

struct address_range image_code_range(const struct target_image *image)
{
    struct address_range range = {UINT64_MAX, 0};
    vector_for_each(segment, &binary_info(image->binary)->segments)
        if (segment->executable && segment->memory_size) {
            range.start = MIN(range.start, segment->address + image->bias);
            range.end = MAX(range.end, segment->address + image->bias + segment->memory_size);
        }
    return range;
}

struct error *images_place(struct images *images, size_t index, uint64_t bias, uint64_t time)
{
    struct target_image *image = &images->list.items[index];
    if (image->placed && (image->has_address || image->bias == bias))
        return NULL;
    uint64_t opened_bias = image->bias;
    image->bias = image->has_address ? image->bias : bias;
    TRY(tracker_map_image(images->tracker, images->process, path_of(image), image->bias, time));
    struct code_region region;
    if (tracker_find_code(images->tracker, images->process, image_code_range(image).start, &region))
        image->module = region.module;
    image->placed = true;
    images->placings++;
    if (images->is_cortex_m && (image->bias != opened_bias || !images->vector_table.count))
        arm_image_read_vector_table(image, &images->vector_table, images->fault_handlers);
    return NULL;
}

struct error *images_place_rest(struct images *images, bool await_loader, uint64_t time)
{
    for (size_t i = 0; i < images->list.count; i++) {
        const struct target_image *image = &images->list.items[i];
        bool moves = binary_info(image->binary)->position_independent && !image->has_address;
        if (!image->placed && !(await_loader && moves))
            TRY(images_place(images, i, 0, time));
    }
    return NULL;
}

bool images_find_file(struct images *images, const char *path, size_t *index)
{
    struct binary *local = NULL;
    if (path[0] != '/' || error_discard(binaries_open(images->binaries, path, &local)))
        local = NULL;
    const char *build_id = local ? binary_info(local)->build_id : "";
    for (*index = 0; *index < images->list.count; ++*index) {
        const struct binary_info *info = binary_info(images->list.items[*index].binary);
        if (!strcmp(file_base_name(info->path), file_base_name(path)) ||
            (*build_id && !strcmp(build_id, info->build_id)))
            return true;
    }
    if (!local || binary_info(local)->isa != images->arch->isa || *index == IMAGE_LIMIT)
        return false;
    add_image(images, local);
    return true;
}

bool images_expect_libraries(const struct images *images)
{
    return !images->list.count || binary_info(images->list.items->binary)->has_interpreter;
}

bool image_holds(const struct target_image *image, uint64_t address)
{
    vector_for_each(segment, &binary_info(image->binary)->segments)
        if (segment->executable && address - image->bias - segment->address < segment->memory_size)
            return true;
    return false;
}

struct target_image *images_at(const struct images *images, uint64_t address)
{
    if (images->overlay < images->list.count) {
        struct target_image *overlay = &images->list.items[images->overlay];
        if (overlay->is_overlay && overlay->placed && image_holds(overlay, address))
            return overlay;
    }
    struct code_region region;
    if (!tracker_find_code(images->tracker, images->process, address, &region))
        return NULL;
    vector_for_each(image, &images->list)
        if (image->placed && !image->is_overlay && image->bias == region.bias &&
            image_holds(image, address))
            return image;
    return NULL;
}

struct target_image *images_of_module(const struct images *images, module_id module)
{
    vector_for_each(image, &images->list)
        if (module && image->module == module)
            return image;
    return NULL;
}

struct trace_place images_locate(const struct images *images, uint64_t address)
{
    const struct target_image *image = images_at(images, address);
    if (!image)
        return (struct trace_place){.address = address};
    return (struct trace_place){image->module, address - image->bias, image->bias};
}

const struct symbol *images_function_starting(const struct images *images, struct trace_place place)
{
    const struct target_image *image = images_of_module(images, place.module);
    const struct symbol *function = image ? binary_function_at(image->binary, place.address) : NULL;
    return function && function->address == place.address ? function : NULL;
}

const uint8_t *images_code_at(const struct images *images, uint64_t address, size_t *available)
{
    const struct target_image *image = images_at(images, address);
    *available = 0;
    return image ? binary_bytes_at(image->binary, address - image->bias, available) : NULL;
}

const struct symbol *images_function_at(const struct images *images, uint64_t address,
                                        uint64_t *start)
{
    const struct target_image *image = images_at(images, address);
    const struct symbol *function =
        image ? binary_function_at(image->binary, address - image->bias) : NULL;
    if (function)
        *start = function->address + image->bias;
    return function;
}

bool images_follow_call(const struct images *images, enum isa isa, uint64_t address)
{
    enum {
        LONGEST_CALL = 7
    };
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        size_t available = 0;
        const uint8_t *bytes = images_code_at(images, address - length, &available);
        struct instruction before;
        if (bytes && arch_of_isa(isa)->decode(bytes, available, address - length, &before) &&
            before.kind == INSTRUCTION_CALL && before.length == length)
            return true;
    }
    return false;
}

enum isa images_isa_at(const struct images *images, uint64_t address)
{
    if (images->is_cortex_m)
        return ISA_THUMB;
    const struct target_image *image = images_at(images, address);
    if (!image)
        return ISA_UNKNOWN;
    enum isa isa = binary_info(image->binary)->isa;
    return isa == ISA_ARM ? arm_image_isa_at(image, address - image->bias) : isa;
}

bool images_handle_faults(const struct images *images, uint64_t address)
{
    return images_name_fault(images, address);
}

const char *images_name_fault(const struct images *images, uint64_t address)
{
    const char *name = NULL;
    for (unsigned number = 0; number < CORTEX_M_FAULT_END; number++)
        if (address && images->fault_handlers[number] == address)
            name = name ? "a fault" : cortex_m_fault_name(number);
    return name;
}

uint64_t images_entry(const struct target_image *image)
{
    const struct binary_info *info = binary_info(image->binary);
    return (info->elf_machine == EM_ARM ? info->entry & ~UINT64_C(1) : info->entry) + image->bias;
}

bool images_find_places(const struct images *images, const char *name, place_vector *places)
{
    char *end = NULL;
    uint64_t number = strtoull(name, &end, 16);
    if (text_starts_with(name, "0x") && !*end) {
        vector_push(places, (struct trace_place){.address = number});
        return true;
    }
    bool exists = false;
    vector_for_each(image, &images->list) {
        AUTO(vector_deinit) symbol_vector found = {0};
        binary_find_functions(image->binary, name, &found);
        exists |= found.count > 0;
        vector_for_each(symbol, &found)
            if (image->placed)
                vector_push(places,
                            (struct trace_place){image->module, symbol->address, image->bias});
    }
    return exists;
}

bool images_find_symbol(const struct images *images, const char *name, u64_vector *addresses)
{
    AUTO(vector_deinit) place_vector places = {0};
    bool exists = images_find_places(images, name, &places);
    vector_for_each(place, &places)
        vector_push(addresses, place->address + place->bias);
    return exists;
}

bool images_symbol_is_at(const struct images *images, const char *name, uint64_t address)
{
    AUTO(vector_deinit) place_vector places = {0};
    images_find_places(images, name, &places);
    vector_for_each(place, &places)
        if (place->address + place->bias == address &&
            (!place->module || place->module == images_locate(images, address).module))
            return true;
    return false;
}

bool images_find_variable(const struct images *images, const char *name, uint64_t *address)
{
    struct symbol symbol;
    vector_for_each(image, &images->list)
        if (binary_find_symbol(image->binary, name, &symbol)) {
            *address = symbol.address + image->bias;
            return true;
        }
    return false;
}

struct error *images_unknown_symbol(const struct images *images, const char *name)
{
    const char *where = images->list.count == 1 ? path_of(images->list.items) : "any image";
    return error_remedy(error_create("there is no function %s in %s", name, where),
                        "a function that was inlined everywhere has no symbol; an address such as "
                        "0x8000 also serves");
}

struct error *images_mismatch(const struct target_image *image, uint64_t address)
{
    return error_remedy(
        error_create("%s differs from the target's memory at 0x%" PRIx64, path_of(image), address),
        "give the build that the target runs; if it was moved, give its address "
        "as ELF@ADDRESS");
}
