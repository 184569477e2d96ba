/*
 * The files that gdbpmp saves: a pickle of {number: GDBThread}. Each thread has a tree of
 * GDBFunction, whose root has no name and whose `count` is the samples that ended at a node.
 */
#include "base/memory.h"
#include "formats/gdbpmp/pickle.h"
#include "formats/importer.h"
#include <string.h>

#define MOST_SAMPLES (INT64_C(1) << 32) /* at one node, so that no sum can overflow */

struct visit {
    const struct pickle_value *function;
    stack_id caller;
};

struct import {
    struct recording *recording;
    struct pickle pickle;
    struct map processes; /* pid -> process_id */
    struct map locations; /* address of a name's value -> location_id */
    struct map visited;   /* addresses of functions' values */
    VECTOR(struct visit) pending;
};

static void import_deinit(struct import *import)
{
    pickle_deinit(&import->pickle);
    map_deinit(&import->processes);
    map_deinit(&import->locations);
    map_deinit(&import->visited);
    vector_deinit(&import->pending);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    if (size < 4 || bytes[0] != 0x80 || bytes[1] < 2 || bytes[1] > 5)
        return 0;
    return memmem(bytes, MIN(size, 256), "GDBThread", strlen("GDBThread")) ? 100 : 10;
}

static uint32_t number_of(const struct pickle_value *value)
{
    return value->type == PICKLE_INTEGER ? (uint32_t)value->integer : 0;
}

static location_id locate(struct import *import, const struct pickle_value *name)
{
    struct map_entry *known = map_at(&import->locations, (uintptr_t)name);
    if (!known->value && name->type == PICKLE_STRING && name->length) {
        AUTO_FREE char *text = memory_copy(name->text, name->length);
        known->value = recording_intern_named(import->recording, 0, text, 0);
    } else if (!known->value) {
        known->value = recording_intern_named(import->recording, 0, "???", FUNCTION_NO_SYMBOL);
    }
    return (location_id)known->value;
}

static struct error *read_function(struct import *import, thread_id thread, struct visit visit,
                                   bool is_root)
{
    const struct pickle *pickle = &import->pickle;
    const struct pickle_value *count = pickle_attribute(pickle, visit.function, "count");
    const struct pickle_value *callees = pickle_attribute(pickle, visit.function, "subfunctions");
    if (!pickle_is(visit.function, PICKLE_OBJECT, "GDBFunction") || callees->type != PICKLE_LIST ||
        count->type != PICKLE_INTEGER || count->integer < 0 || count->integer > MOST_SAMPLES)
        return error_create("a node of a thread's tree is not a GDBFunction");
    if (map_at(&import->visited, (uintptr_t)visit.function)->value++)
        return error_create("a function is in a thread's tree twice");

    stack_id stack = 0;
    if (!is_root)
        stack = recording_intern_stack(
            import->recording, visit.caller,
            locate(import, pickle_attribute(pickle, visit.function, "name")));
    if (count->integer)
        recording_add_sample(
            import->recording,
            &(struct sample){.count = (uint64_t)count->integer,
                             .weight = (uint64_t)count->integer,
                             .thread = thread,
                             .stack = stack,
                             .end = stack ? STACK_AS_IMPORTED : STACK_NOT_OBSERVED});
    for (size_t i = callees->items.count; i--;)
        vector_push(&import->pending,
                    (struct visit){pickle_at(pickle, callees->items.items[i]), stack});
    return NULL;
}

static thread_id add_thread(struct import *import, const struct pickle_value *thread)
{
    enum {
        LONGEST_NAME = 256
    };
    const struct pickle *pickle = &import->pickle;
    const struct pickle_value *name = pickle_attribute(pickle, thread, "name");
    const struct pickle_value *ptid = pickle_attribute(pickle, thread, "ptid");
    struct thread row = {.number = number_of(pickle_attribute(pickle, thread, "num"))};
    uint32_t pid = 0;
    if (name->type == PICKLE_STRING)
        row.name =
            recording_intern_bytes(import->recording, name->text, MIN(name->length, LONGEST_NAME));
    if (ptid->type == PICKLE_LIST && ptid->items.count >= 2) {
        pid = number_of(pickle_at(pickle, ptid->items.items[0]));
        row.tid = number_of(pickle_at(pickle, ptid->items.items[1]));
    }
    row.tid = row.tid ? row.tid : row.number;

    struct map_entry *process = map_at(&import->processes, pid);
    if (!process->value)
        process->value = recording_add_process(import->recording, &(struct process){.pid = pid});
    row.process = (process_id)process->value;
    if (row.tid == pid)
        import->recording->processes.items[row.process].name = row.name;
    return recording_add_thread(import->recording, &row);
}

static struct error *read_thread(struct import *import, const struct pickle_value *object)
{
    if (!pickle_is(object, PICKLE_OBJECT, "GDBThread"))
        return error_create("this pickle is not one of gdbpmp's: it holds no GDBThread");
    thread_id thread = add_thread(import, object);
    struct visit root = {pickle_attribute(&import->pickle, object, "function"), 0};
    TRY(read_function(import, thread, root, true));
    while (import->pending.count)
        TRY(read_function(import, thread, import->pending.items[--import->pending.count], false));
    return NULL;
}

static struct error *read_file(const struct import_request *request, struct recording *recording)
{
    AUTO(import_deinit) struct import import = {.recording = recording};
    TRY(pickle_read(request->bytes, request->size, &import.pickle));
    const struct pickle_value *threads = pickle_at(&import.pickle, import.pickle.root);
    if (threads->type != PICKLE_DICTIONARY)
        return error_create(
            "this pickle is not one of gdbpmp's: it holds no dictionary of threads");

    recording->info.mode = MODE_WALL;
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    recording_add_event(recording, "wall-clock", "samples", 0, 0);
    recording_add_note(recording, "gdbpmp does not save whether a thread was running or blocked");
    for (size_t i = 1; i < threads->items.count; i += 2)
        TRY(read_thread(&import, pickle_at(&import.pickle, threads->items.items[i])));
    return NULL;
}

static const struct importer gdbpmp_importer = {
    .name = "gdbpmp", .recognise = recognise, .read = read_file};
REGISTRY_ADD(importer, gdbpmp_importer);
