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
    MOST_KNOWN_LOCKS = 1 << 16,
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
        if (!tracker_find_code(site->wall->tracker, process, address, &region) || !region.binary)
            continue;
        const struct symbol *function = binary_function_at(region.binary, address - region.bias);
        enum lock_kind kind = function ? kind_of_function(function->name) : LOCK_UNKNOWN;
        if (kind != LOCK_UNKNOWN)
            return kind;
    }
    return LOCK_UNKNOWN;
}

/* The thread of the same process that the process itself knows by this id. */
static const struct wall_thread *find_sibling(const struct wall *wall,
                                              const struct wall_thread *thread, uint32_t inner_tid)
{
    if (thread->inner_tid == thread->tid) {
        const struct wall_thread *other = map_pointer(&wall->threads, inner_tid);
        return other && other->process->pid == thread->process->pid ? other : NULL;
    }
    vector_for_each(other, &thread->process->threads)
        if ((*other)->inner_tid == inner_tid)
            return *other;
    return NULL;
}

static void set_holder(struct wall *wall, const struct wall_thread *holder, struct sample *sample)
{
    const struct recording *recording = wall->recording;
    sample->holder = threads_label(
        wall, recording_string(recording, recording->threads.items[holder->id].name), holder->tid);
    sample->held_by = holder->id;
}

void lock_read_holder(struct wall *wall, const struct wall_thread *waiter, bool has_stood_still,
                      struct sample *sample)
{
    uint32_t owner = 0;
    target_memory_read(waiter->tid, waiter->holder_address, &owner, sizeof(owner));
    const struct wall_thread *holder = find_sibling(wall, waiter, owner & FUTEX_TID_MASK);
    /* The waiter itself may have got the lock since the look, unless it is deadlocked. */
    if (holder && (holder != waiter || has_stood_still))
        set_holder(wall, holder, sample);
}

/* Only code is tracked, but a binary's variables lie just above its code. */
static bool find_binary_below(struct wall *wall, struct tracked_process *process, uint64_t address,
                              struct code_region *region)
{
    uint64_t nearest = 0;
    vector_for_each(mapping, &wall->recording->mappings)
        if (mapping->process == process->id && !mapping->end_time && mapping->start <= address)
            nearest = MAX(nearest, mapping->start);
    return nearest && tracker_find_code(wall->tracker, process, nearest, region) && region->binary;
}

static bool append_variable(struct wall *wall, struct tracked_process *process, uint64_t address,
                            struct buffer *text)
{
    struct code_region region;
    if (!find_binary_below(wall, process, address, &region))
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
        expected > MUTEX_CONTENDED && find_sibling(site->wall, site->thread, expected))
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

static void describe_anew(const struct wait_site *site, struct buffer *text)
{
    struct wall_thread *thread = site->thread;
    struct tracked_process *process =
        tracker_find_process(site->wall->tracker, thread->process->pid);
    enum lock_kind kind = process ? find_kind(site, process) : LOCK_UNKNOWN;
    uint64_t lock = site->entry->arguments[0];
    if (kind == LOCK_CONDITION || kind == LOCK_READ_WRITE) /* these have two futexes side by side */
        lock &= ~UINT64_C(7);
    thread->holder_address = find_owner_address(site, kind, lock);

    buffer_append_string(text, kind_names[kind]);
    if (kind == LOCK_JOIN || (process && append_variable(site->wall, process, lock, text)))
        return;
    /* Each waiter has one of its own there, so its address would only split like waits. */
    if (lock - site->entry->sp < site->stack_size)
        buffer_append_string(text, " on the waiter's stack");
    else
        buffer_printf(text, " 0x%" PRIx64, lock);
}

static bool describe_interpreter_lock(const struct wait_site *site, struct buffer *text)
{
    struct wall *wall = site->wall;
    uint32_t tid = 0;
    const char *name = runtime_snapshot_lock_at(
        &wall->session->runtimes, site->thread->process->pid, site->entry->arguments[0], &tid);
    const struct wall_thread *holder = map_pointer(&wall->threads, tid);
    if (name)
        buffer_append_string(text, name);
    if (name && holder && holder != site->thread)
        set_holder(wall, holder, &site->thread->off_cpu);
    return name;
}

/* A wait on a futex is the commonest by far, and is the same each time for one word and stack. */
void lock_describe(const struct wait_site *site, struct buffer *text)
{
    struct wall *wall = site->wall;
    struct wall_thread *thread = site->thread;
    uint64_t futex = site->entry->arguments[0];
    if (describe_interpreter_lock(site, text))
        return;
    if (!thread->off_cpu.stack) {
        describe_anew(site, text);
        return;
    }
    if (wall->known_locks.count > MOST_KNOWN_LOCKS)
        map_clear(&wall->known_locks);
    struct map_entry *known =
        map_at(&wall->known_locks, hash_pair(map_key(thread->id, thread->off_cpu.stack), futex));
    if (known->value) {
        uint32_t place = (uint32_t)known->value;
        buffer_append_string(text, recording_string(wall->recording, known->value >> 32));
        thread->holder_address = place ? futex + place - 1 : 0;
        return;
    }
    describe_anew(site, text);
    known->value =
        map_key(recording_intern_string(wall->recording, buffer_string(text)),
                thread->holder_address ? (uint32_t)(thread->holder_address - futex + 1) : 0);
}
