#include "capture/wall/lock.h"

#include "base/memory.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include "capture/process/target_memory.h"
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>

enum {
    FRAMES_TO_SEARCH = 4,
    LARGEST_LOCK = 64, /* bytes: a variable no larger than this is the lock itself */
    /* In glibc, from the futex of a mutex, and from the aligned futexes of a read-write lock. */
    MUTEX_OWNER_OFFSET = 8,
    RWLOCK_WRITER_OFFSET = 16,
    MUTEX_CONTENDED = 2,
    OPERATION_LOCK_PI2 = 13,
};

enum lock_kind {
    LOCK_UNKNOWN,
    LOCK_MUTEX,
    LOCK_CONDITION,
    LOCK_READ_WRITE,
    LOCK_SEMAPHORE,
    LOCK_BARRIER,
    LOCK_ONCE,
    LOCK_JOIN
};

static const char *const kind_names[] = {
    "futex",     "mutex",   "condition variable",      "read-write lock",
    "semaphore", "barrier", "one-time initialisation", "end of a thread"};

static enum lock_kind kind_of_function(const char *name)
{
    static const struct {
        const char *part;
        enum lock_kind kind;
    } functions[] = {
        {"pthread_mutex_", LOCK_MUTEX},       {"pthread_cond_", LOCK_CONDITION},
        {"pthread_rwlock_", LOCK_READ_WRITE}, {"sem_wait", LOCK_SEMAPHORE},
        {"sem_timedwait", LOCK_SEMAPHORE},    {"sem_clockwait", LOCK_SEMAPHORE},
        {"pthread_barrier_", LOCK_BARRIER},   {"pthread_once", LOCK_ONCE},
        {"pthread_join", LOCK_JOIN},          {"pthread_clockjoin", LOCK_JOIN},
        {"pthread_timedjoin", LOCK_JOIN},     {"5Mutex", LOCK_MUTEX}, /* Rust's, mangled */
        {"7Condvar", LOCK_CONDITION},         {"6RwLock", LOCK_READ_WRITE},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strstr(name, functions[i].part))
            return functions[i].kind;
    return LOCK_UNKNOWN;
}

static enum lock_kind kind_by_callers(const struct wait_site *site, struct tracked_process *process)
{
    for (size_t i = 0; i < MIN(site->frames->count, FRAMES_TO_SEARCH); i++) {
        uint64_t address = site->frames->items[i].pc - 1;
        struct code_region region;
        if (!tracker_find_code(site->watch->tracker, process, address, &region) || !region.binary)
            continue;
        const struct symbol *function = binary_function_at(region.binary, address - region.bias);
        enum lock_kind kind = function ? kind_of_function(function->name) : LOCK_UNKNOWN;
        if (kind != LOCK_UNKNOWN)
            return kind;
    }
    return LOCK_UNKNOWN;
}

/* The thread of the same process that the process itself knows by this id. */
static const struct watched_thread *
find_sibling(const struct watch *watch, const struct watched_thread *thread, uint32_t inner_tid)
{
    if (thread->inner_tid == thread->tid) {
        const struct watched_thread *other = map_pointer(&watch->threads, inner_tid);
        return other && other->pid == thread->pid ? other : NULL;
    }
    map_for_each(entry, &watch->threads) {
        const struct watched_thread *other = entry->pointer;
        if (other->pid == thread->pid && other->inner_tid == inner_tid)
            return other;
    }
    return NULL;
}

static string_id name_thread(struct watch *watch, const struct watched_thread *thread)
{
    char text[THREAD_NAME_SIZE + 16];
    if (!thread)
        return 0;
    snprintf(text, sizeof(text), "%s (%u)", thread->name, thread->tid);
    return recording_intern_string(watch->recording, text);
}

void lock_update_holder(struct watch *watch, struct watched_thread *thread)
{
    uint32_t owner = 0;
    target_memory_read(thread->tid, thread->standing.owner_address, &owner, sizeof(owner));
    thread->standing.sighting.holder =
        name_thread(watch, find_sibling(watch, thread, owner & FUTEX_TID_MASK));
}

/* Only code is tracked, but a binary's variables lie just above its code. */
static bool find_binary_below(struct watch *watch, struct tracked_process *process,
                              uint64_t address, struct code_region *region)
{
    uint64_t nearest = 0;
    vector_for_each(mapping, &watch->recording->mappings)
        if (mapping->process == process->id && !mapping->end_time && mapping->start <= address)
            nearest = MAX(nearest, mapping->start);
    return nearest && tracker_find_code(watch->tracker, process, nearest, region) && region->binary;
}

static bool append_variable(struct watch *watch, struct tracked_process *process, uint64_t address,
                            struct buffer *text)
{
    struct code_region region;
    if (!find_binary_below(watch, process, address, &region))
        return false;
    const struct symbol *variable = binary_data_at(region.binary, address - region.bias);
    if (!variable)
        return false;
    AUTO_FREE char *name = demangle(variable->name);
    uint64_t offset = address - region.bias - variable->address;
    buffer_printf(text, " %s", name ? name : variable->name);
    if (offset && variable->size > LARGEST_LOCK)
        buffer_printf(text, "+0x%" PRIx64, offset);
    return true;
}

static enum lock_kind find_kind(const struct wait_site *site, struct tracked_process *process)
{
    uint32_t operation = (uint32_t)site->entry->arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)site->entry->arguments[2];
    if (operation == FUTEX_LOCK_PI || operation == OPERATION_LOCK_PI2)
        return LOCK_MUTEX;
    enum lock_kind kind = kind_by_callers(site, process);
    /* A stripped libc shows no function for pthread_join, which waits on the other thread's id. */
    if (kind == LOCK_UNKNOWN && !(site->entry->arguments[1] & FUTEX_PRIVATE_FLAG) &&
        expected > MUTEX_CONTENDED && find_sibling(site->watch, site->thread, expected))
        return LOCK_JOIN;
    return kind;
}

/* Where the id of the holder is kept, or 0. */
static uint64_t find_owner_address(const struct wait_site *site, enum lock_kind kind, uint64_t lock)
{
    const uint64_t *arguments = site->entry->arguments;
    uint32_t operation = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    if (kind == LOCK_READ_WRITE)
        return lock + RWLOCK_WRITER_OFFSET;
    if (kind == LOCK_JOIN || operation == FUTEX_LOCK_PI || operation == OPERATION_LOCK_PI2)
        return arguments[0];
    if (kind != LOCK_MUTEX)
        return 0;
    /* Robust mutexes, and musl's that know their owner, keep it in the futex itself. */
    return arguments[0] + ((uint32_t)arguments[2] == MUTEX_CONTENDED ? MUTEX_OWNER_OFFSET : 0);
}

void lock_describe(const struct wait_site *site, struct buffer *text)
{
    struct watched_thread *thread = site->thread;
    struct tracked_process *process = tracker_find_process(site->watch->tracker, thread->pid);
    enum lock_kind kind = process ? find_kind(site, process) : LOCK_UNKNOWN;
    uint64_t lock = site->entry->arguments[0];
    if (kind == LOCK_CONDITION || kind == LOCK_READ_WRITE) /* these have two futexes side by side */
        lock &= ~UINT64_C(7);
    thread->standing.owner_address = find_owner_address(site, kind, lock);
    if (thread->standing.owner_address)
        lock_update_holder(site->watch, thread);

    buffer_append_string(text, kind_names[kind]);
    if (kind == LOCK_JOIN || (process && append_variable(site->watch, process, lock, text)))
        return;
    /* Each waiter has one of its own there, so its address would only split like waits. */
    if (lock - site->entry->sp < site->stack_size)
        buffer_append_string(text, " on the waiter's stack");
    else
        buffer_printf(text, " 0x%" PRIx64, lock);
}
