#include "capture/trace/translate/control/shared_memory.h"

#include "base/memory.h"
#include "capture/process/procfs.h"
#include "capture/trace/translate/code/cache.h"
#include "capture/trace/translate/control/call_batch.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define LIBRARIES_START UINT64_C(0x700000000000)

enum {
    DISTANCE_FROM_LIBRARIES = 1 << 30,
    OWN_LOG_SIZE = 32 << 10,
    FIRST_SLOTS = 2,
    MOST_SLOTS_AT_ONCE = 128,
    SYSTEM_V_SLOTS = 512,
    SMALLEST_FALLBACK_CACHE = 1 << 20,
};

static size_t own_log_size(const struct shared_memory *memory)
{
    return MIN(memory->log_size, (size_t)OWN_LOG_SIZE);
}

/* A slot up to its large buffer. The small one begins in the page of the state, so a thread that
 * does little needs one page. */
static size_t own_part_size(const struct shared_memory *memory)
{
    return PAGE_BYTES + log_buffer_extent(own_log_size(memory));
}

static size_t slot_size(const struct shared_memory *memory)
{
    return own_part_size(memory) + log_buffer_extent(memory->log_size);
}

static size_t size_with_slots(const struct shared_memory *memory, size_t before, size_t slots)
{
    return before + slots * slot_size(memory) + PAGE_BYTES;
}

/* A hint for mmap that lets the mapping have huge pages, or NULL. */
static void *aligned_gap(size_t size)
{
    uint8_t *gap =
        mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (gap == MAP_FAILED)
        return NULL;
    munmap(gap, size + HUGE_PAGE_BYTES);
    return gap + -(uintptr_t)gap % HUGE_PAGE_BYTES;
}

/* Another thread of the target could have put any file under that number by now. */
static int open_shared_file(uint32_t tid, uint64_t descriptor)
{
    AUTO_FREE char *theirs = string_format("/proc/%u/fd/%d", tid, (int)descriptor);
    AUTO_CLOSE int handle = open(theirs, O_PATH | O_CLOEXEC);
    AUTO_FREE char *ours = string_format("/proc/self/fd/%d", handle);
    char name[64] = "";
    if (handle < 0 || readlink(ours, name, sizeof(name) - 1) < 0)
        return -1;
    errno = EBADF;
    return strcmp(name, "/memfd:footfall (deleted)") != 0 ? -1 : open(ours, O_RDWR | O_CLOEXEC);
}

static struct error *map_file_here(int file, size_t file_size, struct shared_mapping *mapping)
{
    /* Sealed, it cannot be cut short under the recorder. */
    if (file < 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
        ftruncate(file, (off_t)file_size) < 0)
        return error_errno(errno, "cannot share memory with it");
    void *local = mmap(aligned_gap(mapping->size), mapping->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED, file, 0);
    if (local == MAP_FAILED)
        return error_errno(errno, "cannot share memory with it");
    mapping->local = local;
    return NULL;
}

/* Near enough to the libraries for their rip-relative operands, but far enough below them that what
 * the program maps next lands where it would have. */
static uint64_t preferred_address(const struct injection *injection)
{
    uint64_t pc = injection->registers->rip;
    return ((pc >= LIBRARIES_START ? pc : injection->code) & -HUGE_PAGE_BYTES) -
           DISTANCE_FROM_LIBRARIES;
}

static struct error *share_by_file(struct shared_memory *memory, struct injection *injection,
                                   size_t before_slots, struct shared_mapping *mapping)
{
    uint64_t descriptor;
    TRY(INJECT(injection, &descriptor, memfd_create, injection_string(injection, "footfall"),
               MFD_CLOEXEC | MFD_ALLOW_SEALING));
    memory->slot_limit = THREAD_LIMIT;
    mapping->size = size_with_slots(memory, before_slots, FIRST_SLOTS);
    memory->file = open_shared_file(injection->tid, descriptor);
    struct error *error =
        map_file_here(memory->file, size_with_slots(memory, before_slots, THREAD_LIMIT), mapping);
    if (!error)
        error = INJECT(injection, &mapping->remote, mmap, preferred_address(injection),
                       mapping->size, PROT_READ | PROT_EXEC, MAP_SHARED, descriptor, 0);
    return error_first(error, INJECT(injection, NULL, close, descriptor));
}

/* This needs no descriptor and ignores the limit on file size, but cannot grow. */
static struct error *share_by_system_v(struct shared_memory *memory, struct injection *injection,
                                       size_t before_slots, struct shared_mapping *mapping)
{
    struct thread_status status;
    struct shmid_ds segment;
    struct stat theirs, ours;
    AUTO_FREE char *path = string_format("/proc/%u/ns/ipc", injection->tid);
    if (!procfs_read_status(injection->tid, &status) || stat(path, &theirs) < 0 ||
        stat("/proc/self/ns/ipc", &ours) < 0 || theirs.st_ino != ours.st_ino)
        return error_create("it is in another IPC namespace");
    memory->slot_limit = SYSTEM_V_SLOTS;
    mapping->size = size_with_slots(memory, before_slots, SYSTEM_V_SLOTS);
    int id = shmget(IPC_PRIVATE, mapping->size, SHM_NORESERVE | S_IRWXU);
    void *local = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    int number = errno;
    shmctl(id, IPC_RMID, NULL);
    if (local == MAP_FAILED)
        return error_errno(number, "cannot share memory with it");
    mapping->local = local;
    if (shmctl(id, IPC_STAT, &segment) == 0) {
        segment.shm_perm.uid = status.uids[1];
        shmctl(id, IPC_SET, &segment);
    }
    TRY(INJECT(injection, &mapping->remote, shmat, (uint64_t)id, 0, SHM_EXEC));
    return INJECT(injection, NULL, mprotect, mapping->remote, before_slots, PROT_READ | PROT_EXEC);
}

static void unmap(struct injection *injection, struct shared_mapping *mapping)
{
    if (mapping->remote)
        error_discard(INJECT(injection, NULL, munmap, mapping->remote, mapping->size));
    if (mapping->local)
        munmap(mapping->local, mapping->size);
    *mapping = (struct shared_mapping){0};
}

static void close_file(struct shared_memory *memory)
{
    cleanup_close(&memory->file);
    memory->file = -1;
}

enum {
    PROTECTING_CALLS = 3
};

/* The mapping begins at `start` plus that result. */
static void list_protecting_calls(const struct shared_memory *memory, size_t size, uint64_t start,
                                  enum batch_result added, struct batched_call *calls)
{
    size_t code = cache_memory_size(memory->cache_size);
    calls[0] = (struct batched_call){BATCHED(madvise, start, size, MADV_DONTFORK), {added}};
    calls[1] = (struct batched_call){BATCHED(madvise, start, size, MADV_DONTDUMP), {added}};
    calls[2] = (struct batched_call){
        BATCHED(mprotect, start + code, size - code, PROT_READ | PROT_WRITE), {added}};
}

static struct error *protect(const struct shared_memory *memory, struct injection *injection,
                             const struct shared_mapping *mapping)
{
    struct batched_call calls[PROTECTING_CALLS];
    uint64_t results[BATCH_RESULT_LIMIT];
    list_protecting_calls(memory, mapping->size, mapping->remote, NO_RESULT, calls);
    return call_batch_make(injection, calls, COUNT_OF(calls), results);
}

static struct error *share(struct shared_memory *memory, struct injection *injection,
                           struct shared_mapping *mapping)
{
    size_t code = cache_memory_size(memory->cache_size);
    size_t before_slots = code + PAGE_BYTES + log_buffer_extent(memory->log_size);
    struct error *error = share_by_file(memory, injection, before_slots, mapping);
    if (error && (error->number == EFBIG || error->number == EMFILE || error->number == EACCES)) {
        unmap(injection, mapping);
        close_file(memory);
        if (error_discard(share_by_system_v(memory, injection, before_slots, mapping)))
            return error;
        error_destroy(TAKE(error));
    }
    TRY(error);
    return protect(memory, injection, mapping);
}

static struct log_buffer buffer_at(struct shared_mapping mapping, size_t offset, size_t size)
{
    return (struct log_buffer){mapping.local + offset, mapping.remote + offset, size};
}

static void add_slots(struct shared_memory *memory, struct shared_mapping mapping, size_t offset)
{
    size_t size = slot_size(memory), first = memory->slots.count;
    vector_push(&memory->mappings, mapping);
    for (; offset + size <= mapping.size - PAGE_BYTES; offset += size) {
        size_t state = offset + STATE_PLACE_IN_PAGE;
        size_t log = state + roundup(sizeof(struct shared_state), 64);
        vector_push(&memory->slots, (struct slot){(struct shared_state *)(mapping.local + state),
                                                  mapping.remote + state,
                                                  buffer_at(mapping, log, own_log_size(memory))});
        log_pool_add(&memory->logs,
                     buffer_at(mapping, offset + own_part_size(memory), memory->log_size));
    }
    for (size_t slot = memory->slots.count; slot > first; slot--)
        vector_push(&memory->free_slots, (uint32_t)slot - 1);
}

/* The control page again, and a private page after it: see waiting_own(). */
static uint8_t *map_owner_pages(uint8_t *control)
{
    uint8_t *pages = mmap(NULL, (size_t)2 * PAGE_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED ||
        mremap(control, 0, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == MAP_FAILED)
        memory_exhausted();
    return pages;
}

static struct robust_list *owner_node(const struct shared_memory *memory)
{
    return (struct robust_list *)((uint8_t *)memory->control + WAITING_NODE_DISTANCE);
}

static void lay_out(struct shared_memory *memory, struct shared_mapping mapping,
                    struct waiting *waiting)
{
    size_t control = cache_memory_size(memory->cache_size), log = control + PAGE_BYTES;
    if (!memory->control)
        memory->control = (struct space_control *)map_owner_pages(mapping.local + control);
    *memory->control = (struct space_control){0};
    memory->remote_control = mapping.remote + control;
    memory->control->start = mapping.remote;
    memory->control->end = mapping.remote + mapping.size;
    waiting_own(waiting, owner_node(memory), memory->control);
    log_pool_add(&memory->logs, buffer_at(mapping, log, memory->log_size));
    add_slots(memory, mapping, log + log_buffer_extent(memory->log_size));
}

static struct error *map_first(struct shared_memory *memory, struct injection *injection,
                               struct waiting *waiting)
{
    for (;; memory->cache_size /= 4) {
        struct shared_mapping mapping = {0};
        struct error *error = share(memory, injection, &mapping);
        if (!error) {
            lay_out(memory, mapping, waiting);
            return NULL;
        }
        unmap(injection, &mapping);
        close_file(memory);
        if (error->number != ENOMEM || memory->cache_size <= SMALLEST_FALLBACK_CACHE)
            return error;
        error_destroy(error);
    }
}

static struct error *map_more(struct shared_memory *memory, struct injection *injection)
{
    struct shared_mapping last = *vector_last(&memory->mappings), mapping = {0};
    size_t count = MIN(MIN(memory->slots.count, (size_t)MOST_SLOTS_AT_ONCE),
                       memory->slot_limit - memory->slots.count);
    if (!count)
        return error_create("it has more than %zu threads", memory->slot_limit);
    mapping.size = size_with_slots(memory, 0, count);
    void *local = mremap(last.local + last.size - PAGE_BYTES, 0, mapping.size, MREMAP_MAYMOVE);
    if (local == MAP_FAILED)
        return error_errno(errno, "cannot share more memory with it");
    mapping.local = local;
    struct error *error =
        INJECT(injection, &mapping.remote, mremap, last.remote + last.size - PAGE_BYTES, 0,
               mapping.size, MREMAP_MAYMOVE);
    if (error)
        unmap(injection, &mapping);
    else
        add_slots(memory, mapping, 0);
    return error;
}

struct error *shared_memory_grow(struct shared_memory *memory, struct injection *injection,
                                 struct waiting *waiting)
{
    return memory->control ? map_more(memory, injection) : map_first(memory, injection, waiting);
}

/* With another root folder or another /proc, the path may lead anywhere. */
static bool leads_to_file(uint32_t tid, const char *path, int file)
{
    AUTO_FREE char *theirs = string_format("/proc/%u/root%s", tid, path);
    struct stat found, wanted;
    return stat(theirs, &found) == 0 && fstat(file, &wanted) == 0 &&
           found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino;
}

static struct error *map_by_path(const struct shared_memory *memory, struct injection *injection,
                                 const char *path, struct shared_mapping *mapping)
{
    struct batched_call calls[2 + PROTECTING_CALLS + 1] = {
        {BATCHED(openat, (uint64_t)AT_FDCWD, injection_string(injection, path),
                 O_RDWR | O_CLOEXEC)},
        {BATCHED(mmap, preferred_address(injection), mapping->size, PROT_READ | PROT_EXEC,
                 MAP_SHARED),
         {[4] = FIRST_RESULT}},
        [2 + PROTECTING_CALLS] = {BATCHED(close, 0), {FIRST_RESULT}},
    };
    uint64_t results[BATCH_RESULT_LIMIT];
    list_protecting_calls(memory, mapping->size, 0, SECOND_RESULT, calls + 2);
    struct error *error = call_batch_make(injection, calls, COUNT_OF(calls), results);
    if (results[SECOND_RESULT] != BATCH_NOT_GIVEN)
        mapping->remote = results[SECOND_RESULT];
    if (!error)
        return NULL;
    if (results[FIRST_RESULT] != BATCH_NOT_GIVEN)
        error_discard(INJECT(injection, NULL, close, results[FIRST_RESULT]));
    unmap(injection, mapping);
    return error;
}

struct error *shared_memory_reuse(struct shared_memory *memory, struct injection *injection,
                                  struct waiting *waiting)
{
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", getpid(), memory->file);
    struct shared_mapping mapping = {.size = memory->mappings.items[0].size};
    if (!leads_to_file(injection->tid, path, memory->file))
        return error_create("it cannot see footfall's descriptors");
    TRY(map_by_path(memory, injection, path, &mapping));
    mapping.local = memory->mappings.items[0].local;
    memory->mappings.count = 0;
    lay_out(memory, mapping, waiting);
    log_pool_assume_used(&memory->logs);
    return NULL;
}

size_t shared_memory_log_bytes(const struct shared_memory *memory)
{
    return memory->mappings.items[0].size - cache_memory_size(memory->cache_size);
}

struct error *shared_memory_unmap_in_target(const struct shared_memory *memory,
                                            struct injection *injection)
{
    struct error *error = NULL;
    vector_for_each(mapping, &memory->mappings)
        error = error_first(error, INJECT(injection, NULL, munmap, mapping->remote, mapping->size));
    return error;
}

void shared_memory_retire(struct shared_memory *memory, struct waiting *waiting)
{
    if (!memory->control)
        return;
    waiting_disown(waiting, owner_node(memory), memory->control);
    for (; memory->mappings.count > 1; memory->mappings.count--)
        munmap(vector_last(&memory->mappings)->local, vector_last(&memory->mappings)->size);
    memory->slots.count = memory->free_slots.count = 0;
    log_pool_deinit(&memory->logs);
    memory->logs = (struct log_pool){0};
}

void shared_memory_free_later_slots(const struct shared_memory *memory)
{
    fallocate(memory->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(memory->mappings.items[0].size - PAGE_BYTES),
              (off_t)size_with_slots(memory, 0, THREAD_LIMIT));
}

void shared_memory_deinit(struct shared_memory *memory)
{
    if (memory->control)
        munmap(memory->control, (size_t)2 * PAGE_BYTES);
    cleanup_close(&memory->file);
    vector_for_each(mapping, &memory->mappings)
        munmap(mapping->local, mapping->size);
    vector_deinit(&memory->mappings);
    vector_deinit(&memory->slots);
    vector_deinit(&memory->free_slots);
    log_pool_deinit(&memory->logs);
}

bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t size)
{
    vector_for_each(mapping, &memory->mappings)
        if (start < mapping->remote + mapping->size && start + size > mapping->remote)
            return true;
    return false;
}
