#include "capture/trace/translate/code/source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/jit/jit.h"
#include "binary/search/proc_maps.h"
#include "capture/process/code_padding.h"
#include "capture/process/target_memory.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    MAPS_SIZE_LIMIT = 1 << 28,
    PAGES_AT_ONCE = 16
};

static int open_in_proc(uint32_t tid, const char *name, int flags)
{
    AUTO_FREE char *path = string_format("/proc/%u/%s", tid, name);
    return open(path, flags | O_CLOEXEC);
}

struct error *source_open(struct code_source *source, uint32_t tid)
{
    source->memory = open_in_proc(tid, "mem", O_RDWR);
    if (source->memory >= 0)
        source->maps = open_in_proc(tid, "maps", O_RDONLY);
    return source->maps < 0 ? error_errno(errno, "cannot open its memory") : NULL;
}

void source_init(struct code_source *source, struct placements *placements,
                 const struct code_source *parent)
{
    *source = (struct code_source){.memory = -1, .maps = -1};
    placer_init(&source->placer, placements, parent ? &parent->placer : NULL);
    if (parent)
        vector_for_each(region, &parent->shifted)
            vector_push(&source->shifted, *region);
}

void source_deinit(struct code_source *source)
{
    placer_deinit(&source->placer);
    vector_deinit(&source->shifted);
    cleanup_close(&source->memory);
    cleanup_close(&source->maps);
    map_for_each(page, &source->pages)
        free(page->pointer);
    map_deinit(&source->pages);
    vector_deinit(&source->regions);
}

bool source_peek(const struct code_source *source, uint64_t address, void *bytes, size_t size)
{
    return pread(source->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool source_poke(const struct code_source *source, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(source->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The index of the first region that ends after the address. */
static size_t first_ending_after(const struct code_source *source, uint64_t address)
{
    size_t low = 0, high = source->regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (source->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct source_region *source_find(struct code_source *source, uint64_t address)
{
    if (address - source->last.start >= source->last.end - source->last.start) {
        size_t index = first_ending_after(source, address);
        if (index == source->regions.count || source->regions.items[index].start > address)
            return NULL;
        source->last = source->regions.items[index];
    }
    return &source->last;
}

static void insert_region(struct code_source *source, size_t index, struct source_region region)
{
    vector_push(&source->regions, region);
    struct source_region *place = &source->regions.items[index];
    memmove(place + 1, place, (source->regions.count - 1 - index) * sizeof(*place));
    *place = region;
}

static bool try_reading_maps(const struct code_source *source, struct buffer *text)
{
    text->size = 0;
    return lseek(source->maps, 0, SEEK_SET) == 0 &&
           !error_discard(file_read_descriptor(source->maps, "maps", MAPS_SIZE_LIMIT, text)) &&
           text->size;
}

/* The file stops working when the thread that it was opened for ends. `tid` is one that lives. */
static char *read_maps(struct code_source *source, uint32_t tid, struct buffer *text)
{
    if (!try_reading_maps(source, text)) {
        cleanup_close(&source->maps);
        source->maps = open_in_proc(tid, "maps", O_RDONLY);
        try_reading_maps(source, text);
    }
    return buffer_string(text);
}

static bool next_code_mapping(char **text, struct proc_mapping *mapping)
{
    while (proc_maps_next(text, mapping))
        if (mapping->executable && strcmp(mapping->path, "[vsyscall]") != 0)
            return true;
    return false;
}

static bool is_changeable(const struct proc_mapping *mapping)
{
    const char *path = mapping->path;
    /* Until it is written to, a private mapping also shows what others write to its file. */
    bool is_scratch_file =
        text_starts_with(path, "/memfd:") ||
        (text_starts_with(path, "/dev/shm/") && text_ends_with(path, " (deleted)"));
    return mapping->writable || mapping->shared || is_scratch_file;
}

static bool find_mapping(char *text, uint64_t address, struct proc_mapping *mapping)
{
    while (next_code_mapping(&text, mapping))
        if (address < mapping->end)
            return address >= mapping->start;
    return false;
}

static void give_placement(struct code_source *source, struct source_region *region)
{
    struct shifted_placement placed = placer_place(&source->placer, region->module, region->bias);
    region->placement = placed.placement;
    region->shift = placed.shift;
    vector_for_each(old, &source->shifted)
        if (old->shift == region->shift && old->start <= region->start && old->end >= region->end)
            return;
    vector_push(&source->shifted, *region);
}

/* Some programs put a copy of their code in its place, to give it huge pages. Calls that are under
 * way then return into the copy, and must find the addresses that they were described with. */
static void shift_like_the_original(struct code_source *source, uint64_t address,
                                    struct source_region *region)
{
    for (size_t i = source->shifted.count; i-- > 0;) {
        const struct source_region *old = &source->shifted.items[i];
        if (old->end <= address) {
            region->start = MAX(region->start, old->end);
        } else if (old->start > address) {
            region->end = MIN(region->end, old->start);
        } else {
            region->start = MAX(region->start, old->start);
            region->end = MIN(region->end, old->end);
            region->shift = old->shift;
            placer_borrow_shift(&source->placer, region->module, region->bias, old->shift);
            return;
        }
    }
}

/* A JIT announces its jitdump file by mapping it as code, which never runs. */
static void look_for_jit_dump(struct code_source *source, struct tracker *tracker,
                              const struct tracked_thread *thread)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    char *rest = read_maps(source, thread->tid, &text);
    for (struct proc_mapping mapping; next_code_mapping(&rest, &mapping);)
        if (jit_is_dump_path(mapping.path))
            tracker_map(tracker, thread->process, &(struct mapped_file){.path = mapping.path},
                        clock_now());
}

struct source_region *source_discover(struct code_source *source, struct tracker *tracker,
                                      const struct tracked_thread *thread, uint64_t address,
                                      struct code_region *found)
{
    struct tracked_process *process = thread->process;
    AUTO(buffer_deinit) struct buffer text = {0};
    struct proc_mapping mapping;
    char path[PATH_MAX];
    if (proc_maps_query(source->maps, address, &mapping, path)
            ? !mapping.executable
            : !find_mapping(read_maps(source, thread->tid, &text), address, &mapping))
        return NULL;
    if (!tracker_find_code(tracker, process, address, found)) {
        struct mapped_file file = {.start = mapping.start,
                                   .end = mapping.end,
                                   .file_offset = mapping.file_offset,
                                   .path = mapping.path,
                                   .device = mapping.device,
                                   .inode = mapping.inode};
        tracker_map(tracker, process, &file, clock_now());
        if (!tracker_find_code(tracker, process, address, found))
            *found = (struct code_region){.start = mapping.start, .end = mapping.end};
        if (!found->binary)
            look_for_jit_dump(source, tracker, thread);
    }
    struct source_region region = {
        .start = MAX(mapping.start, found->start),
        .end = MIN(mapping.end, found->end),
        .bias = found->bias,
        .module = found->module,
        .inode = mapping.inode,
        .changeable = is_changeable(&mapping),
        .readable = mapping.readable || mapping.writable,
    };
    if (found->binary)
        give_placement(source, &region);
    else
        shift_like_the_original(source, address, &region);
    /* The kernel merges neighbours, so part of the mapping may be known already. */
    size_t index = first_ending_after(source, address);
    if (index > 0)
        region.start = MAX(region.start, source->regions.items[index - 1].end);
    if (index < source->regions.count)
        region.end = MIN(region.end, source->regions.items[index].start);
    insert_region(source, index, region);
    return &source->regions.items[index];
}

static void drop_pages(struct code_source *source, uint64_t start, uint64_t end)
{
    for (uint64_t page = start >> PAGE_SHIFT_BITS; page < end >> PAGE_SHIFT_BITS; page++) {
        free(map_pointer(&source->pages, page));
        map_remove(&source->pages, page);
    }
}

bool source_forget(struct code_source *source, uint64_t start, uint64_t end)
{
    bool known = false;
    size_t index = first_ending_after(source, start);
    while (index < source->regions.count && source->regions.items[index].start < end) {
        struct source_region *place = &source->regions.items[index];
        struct source_region before = *place, after = *place;
        if (!place->changeable)
            drop_pages(source, MAX(start, place->start), MIN(end, place->end));
        memmove(place, place + 1, (--source->regions.count - index) * sizeof(*place));
        before.end = start;
        after.start = end;
        if (before.start < before.end)
            insert_region(source, index++, before);
        if (after.start < after.end)
            insert_region(source, index++, after);
        source->last = (struct source_region){0};
        known = true;
    }
    return known;
}

static const uint8_t *copy_of_page(struct code_source *source, uint64_t page)
{
    uint8_t *bytes = map_pointer(&source->pages, page);
    if (LIKELY(bytes))
        return bytes;
    bytes = memory_resize(NULL, 1, PAGE_BYTES);
    if (!source_peek(source, page << PAGE_SHIFT_BITS, bytes, PAGE_BYTES)) {
        free(bytes);
        return NULL;
    }
    return map_add(&source->pages, page)->pointer = bytes;
}

size_t source_read(struct code_source *source, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const struct source_region *region = source_find(source, address);
        size_t within = address % PAGE_BYTES, part = MIN(size - done, PAGE_BYTES - within);
        if (!region)
            break;
        if (region->changeable) {
            if (!source_peek(source, address, bytes + done, part))
                break;
        } else {
            const uint8_t *page = copy_of_page(source, address >> PAGE_SHIFT_BITS);
            if (!page)
                break;
            memcpy(bytes + done, page + within, part);
        }
        done += part;
        address += part;
    }
    return done;
}

void page_copy_vector_deinit(page_copy_vector *pages)
{
    vector_for_each(page, pages)
        free(page->bytes);
    vector_deinit(pages);
}

void source_take_pages(struct code_source *source, uint64_t start, uint64_t end,
                       page_copy_vector *pages)
{
    for (uint64_t address = start; address < end; address += PAGE_BYTES) {
        struct map_entry *page = map_find(&source->pages, address >> PAGE_SHIFT_BITS);
        if (page)
            vector_push(pages,
                        (struct page_copy){(uint32_t)(address - start), TAKE(page->pointer)});
    }
}

void page_copy_vector_add(page_copy_vector *pages, uint32_t offset, const uint8_t *bytes)
{
    vector_push(pages, (struct page_copy){offset, memory_copy(bytes, PAGE_BYTES)});
}

void source_copy_pages(const struct code_source *source, uint64_t start, uint64_t end,
                       page_copy_vector *pages)
{
    for (uint64_t address = start; address < end; address += PAGE_BYTES) {
        const uint8_t *bytes = map_pointer(&source->pages, address >> PAGE_SHIFT_BITS);
        if (bytes)
            page_copy_vector_add(pages, (uint32_t)(address - start), bytes);
    }
}

static bool memory_holds(uint32_t tid, uint64_t start, const page_copy_vector *pages)
{
    uint8_t bytes[PAGES_AT_ONCE][PAGE_BYTES];
    for (size_t first = 0, count; first < pages->count; first += count) {
        const struct page_copy *run = &pages->items[first];
        size_t limit = MIN(pages->count - first, (size_t)PAGES_AT_ONCE);
        for (count = 1; count < limit && run[count].offset == run->offset + count * PAGE_BYTES;)
            count++;
        size_t size = count * PAGE_BYTES;
        if (target_memory_read(tid, start + run->offset, bytes, size) != size)
            return false;
        for (size_t i = 0; i < count; i++)
            if (memcmp(bytes[i], run[i].bytes, PAGE_BYTES) != 0)
                return false;
    }
    return true;
}

bool source_adopt_pages(struct code_source *source, uint32_t tid, uint64_t start,
                        page_copy_vector *pages)
{
    if (!memory_holds(tid, start, pages))
        return false;
    vector_for_each(page, pages)
        map_add(&source->pages, (start + page->offset) >> PAGE_SHIFT_BITS)->pointer = page->bytes;
    pages->count = 0;
    return true;
}

static bool page_has_changed(struct code_source *source, uint64_t address, const uint8_t *copy)
{
    uint8_t bytes[PAGE_BYTES];
    /* footfall's own code comes and goes in the padding at the end of a program's or the vDSO's. */
    const struct source_region *region = source_find(source, address);
    bool is_padded = region->placement && region->end == address + PAGE_BYTES;
    size_t size = PAGE_BYTES - (is_padded ? PADDING_SIZE : 0);
    return source_peek(source, address, bytes, size) && memcmp(bytes, copy, size) != 0;
}

bool source_has_changed(struct code_source *source, size_t limit)
{
    size_t first = limit < source->pages.count ? source->checked_pages : 0, index = 0;
    map_for_each(page, &source->pages)
        if (index++ - first < limit &&
            page_has_changed(source, page->key << PAGE_SHIFT_BITS, page->pointer))
            return true;
    source->checked_pages =
        limit < source->pages.count - MIN(first, source->pages.count) ? first + limit : 0;
    return false;
}
