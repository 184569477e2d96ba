#include "binary/elf/contents.h"

#include "base/memory.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    MAPPING_LIMIT = 1 << 15
};

/* What the SIGBUS handler needs. A slot whose start is 0 is free. */
static struct {
    _Atomic uintptr_t start, end;
} guarded[MAPPING_LIMIT];
static struct sigaction earlier_action;
static size_t page_size;

static void handle_bus_error(int number, siginfo_t *signal, void *context)
{
    uintptr_t address = (uintptr_t)signal->si_addr;
    for (size_t i = 0; signal->si_code == BUS_ADRERR && i < MAPPING_LIMIT; i++) {
        if (!guarded[i].start || address < guarded[i].start || address >= guarded[i].end)
            continue;
        char *page = (char *)signal->si_addr - address % page_size;
        if (mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) != MAP_FAILED)
            return;
    }
    if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, signal, context);
    } else {
        sigaction(SIGBUS, &earlier_action, NULL);
        raise(SIGBUS);
    }
}

static void install_handler(void)
{
    page_size = (size_t)getpagesize();
    struct sigaction action = {.sa_sigaction = handle_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

static bool guard(uintptr_t start, size_t size)
{
    for (size_t i = 0; i < MAPPING_LIMIT; i++) {
        uintptr_t free_slot = 0;
        if (!guarded[i].start &&
            atomic_compare_exchange_strong(&guarded[i].start, &free_slot, start)) {
            guarded[i].end = start + size;
            return true;
        }
    }
    return false;
}

static void unguard(uintptr_t start)
{
    for (size_t i = 0; i < MAPPING_LIMIT; i++) {
        if (guarded[i].start == start) {
            guarded[i].end = 0;
            guarded[i].start = 0;
            return;
        }
    }
}

struct error *contents_map(int descriptor, size_t size, struct contents *contents)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);

    int flags = MAP_PRIVATE | MAP_NORESERVE;
    uint8_t *bytes = mmap(NULL, size + page_size, PROT_READ, flags | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return error_errno(errno, "cannot map it");
    errno = ENOMEM;
    if (mmap(bytes, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED ||
        !guard((uintptr_t)bytes, size)) {
        struct error *error = error_errno(errno, "cannot map it");
        munmap(bytes, size + page_size);
        return error;
    }
    *contents = (struct contents){.bytes = bytes, .size = size, .mapped = true};
    return NULL;
}

struct error *contents_read(int descriptor, size_t size, struct contents *contents)
{
    AUTO_FREE uint8_t *bytes = memory_allocate(size + 1, 1);
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(descriptor, bytes + done, size - done, (off_t)done);
        if (count == 0)
            return error_create("it shrank while it was read");
        if (count < 0 && errno != EINTR)
            return error_errno(errno, "cannot read it");
        done += (size_t)MAX(count, 0);
    }
    *contents = (struct contents){.bytes = TAKE(bytes), .size = size};
    return NULL;
}

void contents_deinit(struct contents *contents)
{
    if (contents->mapped) {
        unguard((uintptr_t)contents->bytes);
        munmap(contents->bytes, contents->size + page_size);
    } else {
        free(contents->bytes);
    }
    *contents = (struct contents){0};
}

void contents_release(const struct contents *contents, size_t offset, size_t size)
{
    if (!contents->mapped)
        return;
    size_t first = roundup(offset, page_size), last = (offset + size) / page_size * page_size;
    if (first < last)
        madvise(contents->bytes + first, last - first, MADV_DONTNEED);
}
