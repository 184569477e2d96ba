/* What is behind each mapping of code, and what is at an address. */
#include "recording/tracker/tracker_private.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/binary.h"
#include "binary/jit/jit.h"
#include "binary/kernel/kernel.h"
#include "binary/search/mapped.h"
#include "binary/search/proc_maps.h"
#include "recording/naming/module_binary.h"
#include "recording/naming/namer.h"
#include "recording/tracker/moved_code.h"
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "[anon",     "[heap",         "[stack",
                                           "/SYSV",  "/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

static void begin_jit(struct tracker *tracker, struct process_state *process)
{
    if (process->jit_module)
        return;
    process->jit_module = module_of_jit(tracker->recording, process->tracked.id);
    if (tracker->live) {
        process->jit = jit_registry_add(binaries_jits(tracker->binaries),
                                        module_jit_key(tracker->recording, process->jit_module));
        jit_follow_process(process->jit, process->tracked.pid);
    }
}

static struct binary *open_live(struct tracker *tracker, const struct process_state *process,
                                struct live_mapping *mapping)
{
    for (size_t i = 0; process && i < MAPPED_ANCESTORS; i++) {
        mapping->pids[i] = process->tracked.pid;
        process =
            process->parent_pid ? map_pointer(&tracker->processes, process->parent_pid) : NULL;
    }
    if (!strcmp(mapping->path, MODULE_PATH_VDSO))
        return mapped_open_vdso(tracker->binaries, mapping);
    return mapping->path[0] == '/' ? mapped_open(tracker->binaries, mapping) : NULL;
}

/* In a recording from elsewhere, only the inode can vouch for a file that has no build id. */
static struct binary *open_recorded(struct tracker *tracker, const struct live_mapping *mapping)
{
    uint64_t key = hash_pair(hash_bytes(mapping->path, strlen(mapping->path)),
                             hash_bytes(mapping->build_id, strlen(mapping->build_id)));
    if (map_find(&tracker->missing_files, key))
        return NULL;
    if (!strcmp(mapping->path, MODULE_PATH_VDSO))
        mapped_open_vdso(tracker->binaries, NULL);
    struct binary *binary = NULL;
    struct binary_identity identity = {.path = mapping->path, .build_id = mapping->build_id};
    struct stat status;
    if (error_discard(binaries_find(tracker->binaries, &identity, &binary)) &&
        !*mapping->build_id && stat(mapping->path, &status) == 0 && status.st_ino == mapping->inode)
        error_discard(binaries_open(tracker->binaries, mapping->path, &binary));
    if (!binary)
        map_add(&tracker->missing_files, key);
    return binary;
}

static module_id module_with_file(struct tracker *tracker, const struct binary *binary,
                                  const char *path)
{
    struct map_entry *known =
        map_at(&tracker->modules, hash_pair((uintptr_t)binary, hash_bytes(path, strlen(path))));
    if (!known->value)
        known->value = module_of_binary(tracker->recording, binary, path);
    return (module_id)known->value;
}

static module_id module_without_file(struct tracker *tracker, const struct process_state *process,
                                     const struct live_mapping *mapping)
{
    struct module module = {
        .kind = MODULE_FILE, .isa = process->tracked.isa, .flags = MODULE_FILE_OFFSETS};
    module.path = recording_intern_string(tracker->recording, mapping->path);
    module.build_id = recording_intern_string(tracker->recording, mapping->build_id);
    return recording_intern_module(tracker->recording, &module);
}

/* The program itself is mapped first, and settles what the process runs. */
static void learn_isa(struct process_state *process, const struct binary *binary)
{
    if (!process->knows_isa && binary_info(binary)->isa)
        process->tracked.isa = binary_info(binary)->isa;
    process->knows_isa = true;
}

/* A scan reports only code. Where all of a program's has moved, its headers are still mapped. */
static struct code_region find_file_below(struct tracker *tracker, struct process_state *process,
                                          uint64_t address, uint64_t time)
{
    AUTO_FREE char *text = file_read_text("/proc/%" PRIu32 "/maps", process->tracked.pid);
    struct live_mapping file = {0};
    struct proc_mapping line;
    for (char *rest = text; rest && proc_maps_next(&rest, &line) && line.start < address;)
        if (line.inode && !line.file_offset)
            file = (struct live_mapping){.start = line.start,
                                         .end = line.end,
                                         .path = line.path,
                                         .build_id = "",
                                         .device = line.device,
                                         .inode = line.inode,
                                         .time = time};
    struct code_region code = {.binary = file.path ? open_live(tracker, process, &file) : NULL};
    if (code.binary) {
        code.module = module_with_file(tracker, code.binary, file.path);
        code.bias = binary_load_bias(code.binary, file.start);
    }
    return code;
}

/* The file that code was moved from is known by what is mapped there, or just below. */
static bool adopt_moved_code(struct tracker *tracker, struct process_state *process,
                             struct mapped_region *region, uint64_t time)
{
    uint32_t pid = tracker->live ? process->tracked.pid : 0;
    uint64_t start = region->code.start;
    for (uint64_t below = 0; below < 2; below++) {
        const struct mapped_region *old = address_space_find(&process->space, start - below);
        if (old && moved_code_adopt(region, &old->code, pid))
            return true;
    }
    if (!pid || process->knows_isa || start % HUGE_PAGE_SIZE)
        return false;
    struct code_region file = find_file_below(tracker, process, start, time);
    return moved_code_adopt(region, &file, pid);
}

/* Mappings that exist already are reported by rising address, so moved code may come first. */
static void adopt_code_below(struct tracker *tracker, struct process_state *process,
                             const struct code_region *code, uint64_t time)
{
    const struct mapped_region *below = address_space_find(&process->space, code->start - 1);
    if (!below || below->code.binary)
        return;
    struct mapped_region moved = *below;
    if (moved_code_adopt(&moved, code, tracker->live ? process->tracked.pid : 0))
        address_space_map(&process->space, &moved, time);
}

/* exec maps the program before its loader. */
static void learn_program(struct tracker *tracker, const struct process_state *process,
                          const char *path)
{
    struct process *row = &tracker->recording->processes.items[process->tracked.id];
    if (row->program || *path != '/' || is_anonymous(path))
        return;
    row->program = recording_intern_string(tracker->recording, path);
    recording_touch(tracker->recording, TABLE_PROCESSES, process->tracked.id);
}

void tracker_map(struct tracker *tracker, struct tracked_process *tracked,
                 const struct mapped_file *file, uint64_t time)
{
    struct process_state *process = process_state_of(tracked);
    const char *given = file->path ? file->path : "";
    AUTO_FREE char *path =
        memory_copy(given, strlen(given) - (text_ends_with(given, DELETED) ? strlen(DELETED) : 0));
    if (jit_is_dump_path(path)) {
        begin_jit(tracker, process);
        if (process->jit)
            jit_follow_dump(process->jit, tracked->pid, path);
        return;
    }

    AUTO_FREE char *build_id = build_id_format(file->build_id, file->build_id_size);
    struct live_mapping mapping = {.start = file->start,
                                   .end = file->end,
                                   .path = path,
                                   .build_id = build_id,
                                   .device = file->device,
                                   .inode = file->inode,
                                   .time = time};
    struct mapped_region region = {.code = {.start = file->start, .end = file->end},
                                   .file_offset = file->file_offset,
                                   .inode = file->inode};
    struct code_region *code = &region.code;
    if (!is_anonymous(path))
        code->binary = tracker->live ? open_live(tracker, process, &mapping)
                                     : open_recorded(tracker, &mapping);
    bool may_be_copy =
        is_anonymous(path) || text_starts_with(path, "/memfd:") || text_ends_with(given, DELETED);
    if (code->binary) {
        code->module = module_with_file(tracker, code->binary, path);
        code->bias = binary_mapping_bias(code->binary, file->start, file->end, file->file_offset);
        learn_isa(process, code->binary);
        adopt_code_below(tracker, process, code, time);
    } else if (may_be_copy && adopt_moved_code(tracker, process, &region, time)) {
        learn_isa(process, code->binary);
    } else if (is_anonymous(path) || text_starts_with(path, "/memfd:")) {
        begin_jit(tracker, process);
        code->module = process->jit_module;
    } else {
        code->module = module_without_file(tracker, process, &mapping);
        code->bias = file->start - file->file_offset;
    }
    learn_program(tracker, process, path);
    address_space_map(&process->space, &region, time);
}

void tracker_unmap(struct tracker *tracker, struct tracked_process *process, uint64_t start,
                   uint64_t end, uint64_t time)
{
    address_space_unmap(&process_state_of(process)->space, start, end, time);
}

/* A child runs the code that its parent generated, under its parent's names, until it maps more. */
void tracker_copy_mappings(struct tracker *tracker, const struct process_state *parent,
                           struct process_state *child, uint64_t time)
{
    address_space_for_each(region, &parent->space)
        address_space_map(&child->space, region, time);
}

struct error *tracker_map_image(struct tracker *tracker, struct tracked_process *tracked,
                                const char *path, uint64_t bias, uint64_t time)
{
    struct binary *binary = NULL;
    TRY(binaries_open(tracker->binaries, path, &binary));
    AUTO_FREE char *absolute = realpath(path, NULL);
    module_id module = module_of_binary(tracker->recording, binary, absolute ? absolute : path);
    struct process_state *process = process_state_of(tracked);
    bool any = false;
    vector_for_each(segment, &binary_info(binary)->segments) {
        if (!segment->executable || !segment->memory_size)
            continue;
        uint64_t start = segment->address + bias;
        struct mapped_region region = {
            .code = {start, start + segment->memory_size, bias, module, binary},
            .file_offset = segment->file_offset};
        address_space_map(&process->space, &region, time);
        any = true;
    }
    if (!any)
        return error_remedy(error_create("%s has no segment of code", path),
                            "give the linked program, not an object file");
    learn_isa(process, binary);
    return NULL;
}

void tracker_map_kernel(struct tracker *tracker, const struct mapped_file *file, uint64_t time)
{
    AUTO_FREE char *build_id = build_id_format(file->build_id, file->build_id_size);
    struct module module = {.kind = MODULE_KERNEL, .isa = tracker->recording->info.isa};
    module.path = recording_intern_string(tracker->recording, file->path);
    module.build_id = recording_intern_string(tracker->recording, build_id);
    struct mapped_region region = {.code = {.start = file->start, .end = file->end}};
    region.code.module = recording_intern_module(tracker->recording, &module);
    address_space_map(&tracker->kernel, &region, time);
}

static const struct mapped_region *find_region(struct tracker *tracker,
                                               struct tracked_process *process, uint64_t address)
{
    if (UNLIKELY(process && process_state_of(process)->undescribed))
        tracker_describe_process(tracker, process_state_of(process));
    const struct mapped_region *region =
        process ? address_space_find(&process_state_of(process)->space, address) : NULL;
    return region ? region : address_space_find(&tracker->kernel, address);
}

bool tracker_find_code(struct tracker *tracker, struct tracked_process *process, uint64_t address,
                       struct code_region *code)
{
    const struct mapped_region *region = find_region(tracker, process, address);
    if (region)
        *code = region->code;
    return region;
}

void tracker_set_time(struct tracker *tracker, uint64_t time)
{
    tracker->time = time;
}

/* An address stands for the first code that a JIT put there. Later code is located by name. */
static frame_id later_jit_code(struct tracker *tracker, const struct process_state *process,
                               uint64_t address)
{
    const struct jit_table *table = jit_read_until(process->jit, tracker->time);
    struct jit_match match = jit_table_find(table, address, tracker->time);
    if (!jit_match_is_replaced(match))
        return 0;
    return namer_jit_frame(tracker->recording, process->jit_module, table, match.current, address);
}

location_id tracker_locate(struct tracker *tracker, struct tracked_process *tracked,
                           uint64_t address, enum location_kind kind)
{
    /* A call may be the last instruction of a mapping. */
    uint64_t inside = address - (kind == LOCATION_RETURN);
    const struct mapped_region *region = find_region(tracker, tracked, inside);
    if (!region)
        return recording_intern_location(tracker->recording, 0, address, kind);
    module_id module = region->code.module;
    if (tracker->live && inside >= KERNEL_HALF && tracker->kernel.runs.count)
        binaries_prefetch_kernel(tracker->binaries); /* rather than once the target has exited */
    const struct process_state *process = process_state_of(tracked);
    if (UNLIKELY(process && process->jit && module == process->jit_module)) {
        frame_id frame = later_jit_code(tracker, process, inside);
        if (frame)
            return recording_intern_location(tracker->recording, module, frame, LOCATION_NAMED);
    }
    return recording_intern_location(tracker->recording, module, address - region->code.bias, kind);
}
