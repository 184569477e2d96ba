#include "capture/runtime/instances.h"

#include "base/memory.h"
#include "binary/symbols/symbols.h"
#include "capture/process/target_memory.h"
#include <errno.h>

void runtime_instances_init(struct runtime_instances *instances, struct recording *recording,
                            struct tracker *tracker)
{
    *instances = (struct runtime_instances){recording, tracker,
                                            PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
}

static void instance_destroy(struct runtime_instance *instance)
{
    if (!instance)
        return;
    if (instance->runtime)
        instance->kind->close(instance->runtime);
    map_deinit(&instance->locations);
    binary_release(instance->region.binary);
    free(instance);
}

void runtime_instances_deinit(struct runtime_instances *instances)
{
    map_for_each(entry, &instances->interpreters)
        instance_destroy(entry->pointer);
    map_for_each(entry, &instances->jits)
        instance_destroy(entry->pointer);
    map_deinit(&instances->interpreters);
    map_deinit(&instances->jits);
    map_deinit(&instances->kinds);
}

/* `instance` may be NULL. */
static void replace(struct runtime_instances *instances, struct map *by_pid, uint32_t pid,
                    struct runtime_instance *instance)
{
    struct runtime_instance *old = map_pointer(by_pid, pid);
    pthread_rwlock_wrlock(&instances->lock);
    if (instance)
        map_at(by_pid, pid)->pointer = instance;
    else
        map_remove(by_pid, pid);
    pthread_rwlock_unlock(&instances->lock);
    instance_destroy(old);
}

static void try_to_open(struct runtime_instances *instances, struct runtime_instance *instance)
{
    struct runtime_site site = {instance->region.binary, instance->region.bias, instance->pid,
                                target_memory_gather};
    struct runtime *runtime = NULL;
    bool is_denied = !target_memory_read(instance->pid, instance->region.start, &(char){0}, 1) &&
                     (errno == EPERM || errno == EACCES);
    struct error *error =
        is_denied ? error_create("reading its memory needs the permission that ptrace needs")
                  : instance->kind->open(&site, &runtime);
    if (error)
        recording_add_note(instances->recording, "%s has no %s frames: %s",
                           binary_info(site.binary)->path, instance->kind->name, error->message);
    instance->refused = error_discard(error);
    pthread_mutex_lock(&instance->lock);
    instance->runtime = runtime;
    pthread_mutex_unlock(&instance->lock);
}

static struct runtime_instance *instance_create(const struct runtime_kind *kind,
                                                const struct code_region *region)
{
    struct runtime_instance *instance = MEMORY_NEW(struct runtime_instance);
    *instance = (struct runtime_instance){kind, .region = *region, .code = {UINT64_MAX},
                                          .lock = PTHREAD_MUTEX_INITIALIZER};
    binary_hold(region->binary);
    vector_for_each(segment, &binary_info(region->binary)->segments) {
        uint64_t start = segment->address + region->bias;
        if (segment->executable)
            instance->code =
                (struct address_range){MIN(instance->code.start, start),
                                       MAX(instance->code.end, start + segment->memory_size)};
    }
    struct symbol loop;
    if (kind->loop_symbol && binary_find_own_symbol(region->binary, kind->loop_symbol, &loop))
        instance->loop = (struct address_range){loop.address + region->bias,
                                                loop.address + region->bias + loop.size};
    return instance;
}

static const struct runtime_kind *kind_of(struct runtime_instances *instances,
                                          const struct code_region *region)
{
    if (map_find(&instances->kinds, region->module))
        return map_pointer(&instances->kinds, region->module);
    struct map_entry *entry = map_add(&instances->kinds, region->module);
    registry_for_each(slot, runtime_kind)
        if ((*slot)->recognizes(region->binary))
            entry->pointer = (void *)*slot;
    return entry->pointer;
}

static void take_mapping(struct runtime_instances *instances, struct mapping mapping)
{
    uint32_t pid = instances->recording->processes.items[mapping.process].pid;
    struct tracked_process *process =
        mapping.process && !mapping.end_time ? tracker_find_process(instances->tracker, pid) : NULL;
    const struct map_entry *known = map_find(&instances->kinds, mapping.module);
    struct code_region region;
    if (!process || (known && !known->pointer) ||
        !tracker_find_code(instances->tracker, process, mapping.start, &region) || !region.binary)
        return;
    const struct runtime_kind *kind = kind_of(instances, &region);
    if (!kind)
        return;
    struct map *by_pid = kind->read_stack ? &instances->interpreters : &instances->jits;
    struct runtime_instance *instance = map_pointer(by_pid, pid);
    if (instance && instance->region.binary == region.binary &&
        instance->region.bias == region.bias)
        return;
    instance = instance_create(kind, &region);
    instance->pid = pid;
    instance->serial = ++instances->serial;
    try_to_open(instances, instance);
    replace(instances, by_pid, pid, instance);
}

void runtime_instances_update(struct runtime_instances *instances)
{
    const struct recording *recording = instances->recording;
    if (instances->epoch != recording->epoch) {
        instances->epoch = recording->epoch;
        instances->mappings_seen = 0;
        map_clear(&instances->kinds);
    }
    while (instances->mappings_seen < recording->mappings.count)
        take_mapping(instances, recording->mappings.items[instances->mappings_seen++]);
}

static bool is_still_there(struct runtime_instances *instances,
                           const struct runtime_instance *instance)
{
    struct tracker *tracker = instances->tracker;
    struct tracked_process *process = tracker_find_process(tracker, instance->pid);
    struct code_region region;
    return process && tracker_find_code(tracker, process, instance->region.start, &region) &&
           region.binary == instance->region.binary && region.bias == instance->region.bias;
}

static void sweep(struct runtime_instances *instances, struct map *by_pid)
{
    AUTO(vector_deinit) u32_vector gone = {0};
    map_for_each(entry, by_pid)
        if (!is_still_there(instances, entry->pointer))
            vector_push(&gone, (uint32_t)entry->key);
    vector_for_each(pid, &gone)
        replace(instances, by_pid, *pid, NULL);
}

void runtime_instances_sweep(struct runtime_instances *instances)
{
    sweep(instances, &instances->interpreters);
    sweep(instances, &instances->jits);
}

struct runtime_instance *runtime_instances_find(struct runtime_instances *instances,
                                                struct map *by_pid, uint32_t pid)
{
    struct runtime_instance *instance = map_pointer(by_pid, pid);
    if (!instance || !is_still_there(instances, instance))
        return NULL;
    if (!instance->runtime && !instance->refused)
        try_to_open(instances, instance);
    return instance->runtime ? instance : NULL;
}
