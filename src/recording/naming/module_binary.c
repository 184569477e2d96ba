#include "recording/naming/module_binary.h"

#include "binary/binary.h"
#include "binary/search/mapped.h"
#include <string.h>

module_id module_of_binary(struct recording *recording, const struct binary *binary,
                           const char *path)
{
    const struct binary_info *info = binary_info(binary);
    struct module module = {.kind = MODULE_FILE,
                            .isa = info->isa,
                            .file_size = info->file_size,
                            .modified_date = info->modified_date};
    module.path = recording_intern_string(recording, path);
    module.build_id = recording_intern_string(recording, info->build_id);
    if (!info->file_size) {
        struct section image = binary_image(binary);
        module.kind = MODULE_MEMORY;
        module.image = recording_intern_bytes(recording, image.bytes, image.size);
    }
    return recording_intern_module(recording, &module);
}

struct error *module_open_binary(const struct recording *recording, struct binaries *binaries,
                                 module_id id, struct binary **binary)
{
    const struct module *module = &recording->modules.items[id];
    struct binary_identity identity = {.path = recording_string(recording, module->path),
                                       .build_id = recording_string(recording, module->build_id),
                                       .file_size = module->file_size,
                                       .modified_date = module->modified_date};
    *binary = NULL;
    if (module->kind == MODULE_MEMORY && module->image) {
        const struct blob *image = &recording->strings.items[module->image];
        return binaries_open_memory(binaries, identity.path, image->bytes, image->size, binary);
    }
    if (!id || module->kind == MODULE_ANONYMOUS)
        return error_create("this code is not from a file");
    if (!strcmp(identity.path, MODULE_PATH_VDSO))
        mapped_open_vdso(binaries, NULL); /* it is then found by build id, if it is the same */
    return binaries_find(binaries, &identity, binary);
}

enum binary_origin module_origin(const struct recording *recording, module_id id)
{
    const struct module *module = &recording->modules.items[id];
    const char *path = recording_string(recording, module->path);
    return id && module->kind == MODULE_FILE && *path != '[' ? origin_of_binary(path)
                                                             : ORIGIN_SYSTEM;
}

module_id module_of_jit(struct recording *recording, process_id id)
{
    const struct process *process = &recording->processes.items[id];
    struct module module = {.path = recording_intern_string(recording, MODULE_PATH_JIT),
                            .kind = MODULE_ANONYMOUS,
                            .isa = recording->info.isa,
                            .file_size = process->pid,
                            .modified_date = process->start_time};
    return recording_intern_module(recording, &module);
}

uint64_t module_jit_key(const struct recording *recording, module_id id)
{
    const struct module *module = &recording->modules.items[id];
    return hash_pair(module->file_size, module->modified_date);
}
