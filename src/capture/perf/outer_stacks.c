#include "capture/perf/outer_stacks.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "capture/perf/open.h"
#include "capture/process/target_memory.h"
#include <string.h>

enum {
    /* The target waits while these are copied. Pages further out change less, and are read late. */
    PAGE_LIMIT = 128,
    OVERLAP_FRAMES = 64,
    FULL_COPY = PERF_LARGEST_STACK_COPY - STACK_PAGE_SIZE,
};

/* Without a pointer signature and a Thumb bit. */
#define CODE_ADDRESS_MASK UINT64_C(0xfffffffffffe)

struct deep_thread {
    u64_vector pages; /* in rising order */
    bool changes_stack;
};

void stack_pages_deinit(struct stack_pages *pages)
{
    vector_deinit(&pages->addresses);
    buffer_deinit(&pages->bytes);
}

static void deep_thread_destroy(struct deep_thread *thread)
{
    if (thread)
        vector_deinit(&thread->pages);
    free(thread);
}

void outer_stacks_deinit(struct outer_stacks *outer)
{
    map_for_each(entry, &outer->threads)
        deep_thread_destroy(entry->pointer);
    map_deinit(&outer->threads);
    vector_deinit(&outer->needed);
}

void outer_stacks_forget(struct outer_stacks *outer, uint32_t tid)
{
    pthread_mutex_lock(&outer->lock);
    deep_thread_destroy(map_pointer(&outer->threads, tid));
    map_remove(&outer->threads, tid);
    pthread_mutex_unlock(&outer->lock);
}

bool outer_stacks_copy(struct outer_stacks *outer, uint32_t tid, const struct unwind_input *input,
                       struct stack_pages *pages)
{
    pthread_mutex_lock(&outer->lock);
    const struct deep_thread *thread = map_pointer(&outer->threads, tid);
    if (thread && (thread->changes_stack || input->stack_size >= FULL_COPY))
        vector_for_each(page, &thread->pages)
            if (thread->changes_stack || *page + STACK_PAGE_SIZE > input->stack_address)
                vector_push(&pages->addresses, *page);
    pthread_mutex_unlock(&outer->lock);
    size_t count = pages->addresses.count;
    if (!count)
        return false;
    struct iovec into[PAGE_LIMIT], from[PAGE_LIMIT];
    uint8_t *bytes = buffer_room(&pages->bytes, count * STACK_PAGE_SIZE);
    for (size_t i = 0; i < count; i++) {
        into[i] = (struct iovec){bytes + i * STACK_PAGE_SIZE, STACK_PAGE_SIZE};
        from[i] = memory_place(pages->addresses.items[i], STACK_PAGE_SIZE);
    }
    pages->bytes.size = target_memory_gather(tid, into, from, count);
    pages->addresses.count = pages->bytes.size / STACK_PAGE_SIZE;
    pages->is_exact =
        target_stack_is_unchanged(tid, input->stack_address, input->stack, input->stack_size);
    return true;
}

static const uint64_t *find_page(const u64_vector *addresses, uint64_t address)
{
    return addresses->count
               ? bsearch(&address, addresses->items, addresses->count, sizeof(address), compare_u64)
               : NULL;
}

static const uint8_t *fetch_page(struct outer_stacks *outer, uint64_t address)
{
    const struct stack_pages *pages = outer->pages;
    const uint64_t *found = find_page(&pages->addresses, address);
    if (found)
        return pages->bytes.bytes + (found - pages->addresses.items) * STACK_PAGE_SIZE;
    outer->is_exact = false;
    return target_memory_read(outer->tid, address, outer->late_page, STACK_PAGE_SIZE)
               ? outer->late_page
               : NULL;
}

static bool read_later(void *context, uint64_t address, void *bytes, size_t size)
{
    struct outer_stacks *outer = context;
    size_t offset = address % STACK_PAGE_SIZE;
    if (!outer->page || outer->page_address != address - offset) {
        outer->page_address = address - offset;
        outer->page = fetch_page(outer, outer->page_address);
        if (outer->page)
            vector_push(&outer->needed, outer->page_address);
    }
    if (!outer->page || offset + size > STACK_PAGE_SIZE)
        return false;
    memcpy(bytes, outer->page + offset, size);
    return true;
}

/* Where the copy holds the address at which a frame goes on, or NULL. */
static const uint8_t *return_slot(const struct unwind_input *input,
                                  const struct unwind_frame *frame)
{
    size_t word = input->arch->word_size;
    uint64_t start = frame[-1].stack_pointer - input->stack_address;
    uint64_t end = MIN(frame->stack_pointer - input->stack_address, input->stack_size);
    for (end -= end % word; end > start; end -= word) {
        struct cursor cursor = cursor_over(input->stack + end - word, word);
        if (!((cursor_number(&cursor, word) ^ frame->pc) & CODE_ADDRESS_MASK))
            return input->stack + end - word;
    }
    return NULL;
}

/* Only the outer half of the frames must be in place: the inner ones come and go all the time. */
static bool overlaps(struct outer_stacks *outer, const unwind_frame_vector *frames,
                     const struct unwind_input *input)
{
    size_t word = input->arch->word_size, compared = 0, same = 0, enough = outer->is_strict ? 2 : 1;
    size_t inner = frames->count - MIN(frames->count / 2, OVERLAP_FRAMES);
    for (size_t i = frames->count; i-- > 1 && (i >= inner || compared < enough);) {
        const uint8_t *slot = return_slot(input, &frames->items[i]);
        uint8_t now[sizeof(uint64_t)];
        if (!slot)
            continue;
        compared++;
        same +=
            read_later(outer, input->stack_address + (size_t)(slot - input->stack), now, word) &&
            !memcmp(now, slot, word);
    }
    return same == compared && (compared >= enough || outer->pages->is_exact);
}

bool outer_stacks_extend(void *context, const unwind_frame_vector *frames,
                         struct unwind_input *input)
{
    input->read = read_later;
    input->context = context;
    return overlaps(context, frames, input);
}

void outer_stacks_begin(struct outer_stacks *outer, uint32_t tid, const struct stack_pages *pages,
                        bool strict)
{
    outer->tid = tid;
    outer->is_strict = strict;
    outer->pages = pages;
    outer->is_exact = pages->is_exact;
    outer->needed.count = 0;
    outer->page = NULL;
}

/* The pages of this sample come first, and then those of earlier ones, whose depth may return. */
static void learn(struct deep_thread *thread, const u64_vector *needed)
{
    AUTO(vector_deinit) u64_vector earlier = thread->pages;
    AUTO(map_deinit) struct map kept = {0};
    thread->pages = (u64_vector){0};
    for (size_t i = 0; i < needed->count + earlier.count && kept.count < PAGE_LIMIT; i++) {
        uint64_t page = i < needed->count ? needed->items[i] : earlier.items[i - needed->count];
        if (!map_at(&kept, page)->value++)
            vector_push(&thread->pages, page);
    }
    qsort(thread->pages.items, thread->pages.count, sizeof(uint64_t), compare_u64);
}

/* A copy that is short and not of another stack has met a hole, which will be filled. */
void outer_stacks_end(struct outer_stacks *outer, const struct unwind_input *input)
{
    if (!outer->needed.count || outer->is_exact)
        return;
    bool changes_stack = false;
    vector_for_each(page, &outer->needed)
        changes_stack |=
            *page + STACK_PAGE_SIZE - input->stack_address > UNWIND_SAME_STACK_DISTANCE;
    if (!changes_stack && input->stack_size < FULL_COPY)
        return;
    pthread_mutex_lock(&outer->lock);
    struct map_entry *entry = map_at(&outer->threads, outer->tid);
    struct deep_thread *thread = entry->pointer = entry->pointer ?: MEMORY_NEW(struct deep_thread);
    thread->changes_stack |= changes_stack;
    learn(thread, &outer->needed);
    pthread_mutex_unlock(&outer->lock);
}
