/*
 * The memory that an address space shares with the recorder: the cache, a page of control, and a
 * slot for each thread, which holds its state and its log. It is one sparse file. The target holds
 * a descriptor for it only while it is first mapped; slots are added with mremap, which can map
 * more of a file given only its last mapped page. Children do not inherit any of it.
 */
#include "base/memory.h"
#include "capture/process/procfs.h"
#include "capture/trace/translate/control/injection.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define LIBRARIES_START UINT64_C(0x700000000000)

enum {
    DISTANCE_FROM_LIBRARIES = 1 << 30,
    FIRST_SLOTS = 2,
    MOST_SLOTS_AT_ONCE = 128,
    SYSTEM_V_SLOTS = 512,
    SMALLEST_FALLBACK_CACHE = 1 << 20,
};

static size_t size_with_slots(const struct space *space, size_t before, size_t slots)
{
    return before + slots * log_slot_size(space->translator) + PAGE_BYTES;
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
static int open_shared_file(const struct guest *guest, uint64_t descriptor)
{
    AUTO_FREE char *theirs = string_format("/proc/%u/fd/%d", guest->tid, (int)descriptor);
    AUTO_CLOSE int handle = open(theirs, O_PATH | O_CLOEXEC);
    AUTO_FREE char *ours = string_format("/proc/self/fd/%d", handle);
    char name[64] = "";
    if (handle < 0 || readlink(ours, name, sizeof(name) - 1) < 0)
        return -1;
    errno = EBADF;
    return strcmp(name, "/memfd:footfall (deleted)") != 0 ? -1 : open(ours, O_RDWR | O_CLOEXEC);
}

static struct error *map_file_here(const struct guest *guest, uint64_t descriptor, size_t file_size,
                                   struct shared_memory *memory)
{
    AUTO_CLOSE int file = open_shared_file(guest, descriptor);
    /* Sealed, it cannot be cut short under the recorder. */
    if (file < 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
        ftruncate(file, (off_t)file_size) < 0)
        return error_errno(errno, "cannot share memory with it");
    void *local =
        mmap(aligned_gap(memory->size), memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (local == MAP_FAILED)
        return error_errno(errno, "cannot share memory with it");
    memory->local = local;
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

static struct error *share_by_file(struct injection *injection, size_t before_slots,
                                   struct shared_memory *memory)
{
    struct space *space = injection->guest->space;
    uint64_t descriptor;
    TRY(INJECT(injection, &descriptor, memfd_create, injection->name,
               MFD_CLOEXEC | MFD_ALLOW_SEALING));
    space->slot_limit = THREAD_LIMIT;
    memory->size = size_with_slots(space, before_slots, FIRST_SLOTS);
    struct error *error = map_file_here(injection->guest, descriptor,
                                        size_with_slots(space, before_slots, THREAD_LIMIT), memory);
    if (!error)
        error = INJECT(injection, &memory->remote, mmap, preferred_address(injection), memory->size,
                       PROT_READ | PROT_EXEC, MAP_SHARED, descriptor, 0);
    return error_first(error, INJECT(injection, NULL, close, descriptor));
}

/* This needs no descriptor and ignores the limit on file size, but cannot grow. */
static struct error *share_by_system_v(struct injection *injection, size_t before_slots,
                                       struct shared_memory *memory)
{
    struct space *space = injection->guest->space;
    struct thread_status status;
    struct shmid_ds segment;
    struct stat theirs, ours;
    AUTO_FREE char *path = string_format("/proc/%u/ns/ipc", injection->guest->tid);
    if (!procfs_read_status(injection->guest->tid, &status) || stat(path, &theirs) < 0 ||
        stat("/proc/self/ns/ipc", &ours) < 0 || theirs.st_ino != ours.st_ino)
        return error_create("it is in another IPC namespace");
    space->slot_limit = SYSTEM_V_SLOTS;
    memory->size = size_with_slots(space, before_slots, SYSTEM_V_SLOTS);
    int id = shmget(IPC_PRIVATE, memory->size, SHM_NORESERVE | S_IRWXU);
    void *local = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    int number = errno;
    shmctl(id, IPC_RMID, NULL);
    if (local == MAP_FAILED)
        return error_errno(number, "cannot share memory with it");
    memory->local = local;
    if (shmctl(id, IPC_STAT, &segment) == 0) {
        segment.shm_perm.uid = status.uids[1];
        shmctl(id, IPC_SET, &segment);
    }
    TRY(INJECT(injection, &memory->remote, shmat, (uint64_t)id, 0, SHM_EXEC));
    return INJECT(injection, NULL, mprotect, memory->remote, before_slots, PROT_READ | PROT_EXEC);
}

static void unmap(struct injection *injection, struct shared_memory *memory)
{
    if (memory->remote)
        error_discard(INJECT(injection, NULL, munmap, memory->remote, memory->size));
    if (memory->local)
        munmap(memory->local, memory->size);
    *memory = (struct shared_memory){0};
}

static struct error *share(struct injection *injection, size_t cache_size,
                           struct shared_memory *memory)
{
    size_t code = cache_memory_size(cache_size);
    struct error *error = share_by_file(injection, code + PAGE_BYTES, memory);
    if (error && (error->number == EFBIG || error->number == EMFILE || error->number == EACCES)) {
        unmap(injection, memory);
        if (error_discard(share_by_system_v(injection, code + PAGE_BYTES, memory)))
            return error;
        error_destroy(TAKE(error));
    }
    TRY(error);
    TRY(INJECT(injection, NULL, madvise, memory->remote, memory->size, MADV_DONTFORK));
    TRY(INJECT(injection, NULL, madvise, memory->remote, memory->size, MADV_DONTDUMP));
    return INJECT(injection, NULL, mprotect, memory->remote + code, memory->size - code,
                  PROT_READ | PROT_WRITE);
}

static void add_slots(struct space *space, struct shared_memory memory, size_t offset)
{
    size_t size = log_slot_size(space->translator), first = space->slots.count;
    vector_push(&space->mappings, memory);
    for (; offset + size <= memory.size - PAGE_BYTES; offset += size)
        vector_push(&space->slots, (struct slot){memory.local + offset + STATE_PLACE_IN_PAGE,
                                                 memory.remote + offset + STATE_PLACE_IN_PAGE});
    for (size_t slot = space->slots.count; slot > first; slot--)
        vector_push(&space->free_slots, (uint32_t)slot - 1);
}

static uint8_t *map_owner_pages(uint8_t *control)
{
    uint8_t *pages = mmap(NULL, (size_t)2 * PAGE_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED ||
        mremap(control, 0, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == MAP_FAILED)
        memory_exhausted();
    return pages;
}

static struct robust_list *owner_node(const struct space *space)
{
    return (struct robust_list *)(space->owner_pages + WAITING_NODE_DISTANCE);
}

static void furnish(struct space *space, struct shared_memory memory, size_t cache_size)
{
    struct translator *translator = space->translator;
    size_t code = cache_memory_size(cache_size);
    space->owner_pages = map_owner_pages(memory.local + code);
    space->control = (struct space_control *)space->owner_pages;
    space->control->start = memory.remote;
    space->control->end = memory.remote + memory.size;
    calls_classify(space->control->call_classes);
    waiting_own(&translator->waiting, owner_node(space), space->control);
    cache_init(&space->cache, translator->session->recording, memory.local, memory.remote,
               cache_size);
    space->cache.logs_stack_pointers = translator_logs_stack_pointers(translator);
    add_slots(space, memory, code + PAGE_BYTES);
}

static struct error *map_first(struct injection *injection)
{
    struct space *space = injection->guest->space;
    for (size_t cache_size = space->translator->cache_size;; cache_size /= 4) {
        struct shared_memory memory = {0};
        struct error *error = share(injection, cache_size, &memory);
        if (!error) {
            furnish(space, memory, cache_size);
            return NULL;
        }
        unmap(injection, &memory);
        if (error->number != ENOMEM || cache_size <= SMALLEST_FALLBACK_CACHE)
            return error;
        error_destroy(error);
    }
}

static struct error *map_more(struct injection *injection)
{
    struct space *space = injection->guest->space;
    struct shared_memory last = *vector_last(&space->mappings), memory = {0};
    size_t count = MIN(MIN(space->slots.count, (size_t)MOST_SLOTS_AT_ONCE),
                       space->slot_limit - space->slots.count);
    if (!count)
        return error_create("it has more than %zu threads", space->slot_limit);
    memory.size = size_with_slots(space, 0, count);
    void *local = mremap(last.local + last.size - PAGE_BYTES, 0, memory.size, MREMAP_MAYMOVE);
    if (local == MAP_FAILED)
        return error_errno(errno, "cannot share more memory with it");
    memory.local = local;
    struct error *error =
        INJECT(injection, &memory.remote, mremap, last.remote + last.size - PAGE_BYTES, 0,
               memory.size, MREMAP_MAYMOVE);
    if (error)
        unmap(injection, &memory);
    else
        add_slots(space, memory, 0);
    return error;
}

struct error *space_give_slot(struct space *space, struct guest *guest,
                              const struct user_regs_struct *registers)
{
    if (!space->free_slots.count) {
        struct injection injection;
        TRY(injection_begin(&injection, guest, registers));
        struct error *error = space->control ? map_more(&injection) : map_first(&injection);
        injection_end(&injection);
        TRY(error);
    }
    guest->slot = space->free_slots.items[--space->free_slots.count];
    struct slot *slot = &space->slots.items[guest->slot];
    slot->guest = guest;
    guest->state = (struct shared_state *)slot->local;
    *guest->state = (struct shared_state){
        .slot = guest->slot,
        .self = slot->remote,
        .table = cache_table_in_words(&space->cache),
        .control = space->slots.items[0].remote - STATE_PLACE_IN_PAGE - PAGE_BYTES,
    };
    return NULL;
}

void space_take_slot(struct space *space, struct guest *guest)
{
    if (!TAKE(guest->state))
        return;
    space->slots.items[guest->slot].guest = NULL;
    vector_push(&space->free_slots, guest->slot);
}

struct error *space_unmap_in_target(struct space *space, struct guest *guest,
                                    const struct user_regs_struct *registers)
{
    struct injection injection;
    struct error *error = NULL;
    if (!space->mappings.count)
        return NULL;
    TRY(injection_begin(&injection, guest, registers));
    vector_for_each(memory, &space->mappings)
        error = error_first(error, INJECT(&injection, NULL, munmap, memory->remote, memory->size));
    injection_end(&injection);
    return error;
}

void space_unmap_here(struct space *space)
{
    if (space->control) {
        waiting_disown(&space->translator->waiting, owner_node(space), space->control);
        munmap(space->owner_pages, (size_t)2 * PAGE_BYTES);
        cache_deinit(&space->cache);
    }
    vector_for_each(memory, &space->mappings)
        munmap(memory->local, memory->size);
    vector_deinit(&space->mappings);
    vector_deinit(&space->slots);
    vector_deinit(&space->free_slots);
}

bool space_overlaps(const struct space *space, uint64_t start, uint64_t size)
{
    vector_for_each(memory, &space->mappings)
        if (start < memory->remote + memory->size && start + size > memory->remote)
            return true;
    return false;
}
