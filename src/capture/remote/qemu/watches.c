#include "capture/remote/qemu/watches.h"

#include "recording/remote/rtos.h"

static int compare_watches(const void *first, const void *second)
{
    return COMPARE(((const struct shared_watch *)first)->address,
                   ((const struct shared_watch *)second)->address);
}

static uint8_t kinds_of(struct switch_site site)
{
    return (site.flags & SITE_SAVE ? WATCH_SAVE : 0) |
           (site.flags & SITE_RESTORE ? WATCH_RESTORE : 0) |
           (site.flags & SITE_START ? WATCH_START : 0) |
           (site.flags & SITE_TRAP_ENTRY ? WATCH_TRAP_ENTRY : 0);
}

struct error *watches_write(struct shared_log *log, const struct images *images,
                            const struct switch_sites *sites)
{
    map_for_each(entry, &sites->sites) {
        struct switch_site site = switch_site_at(sites, entry->key);
        if (kinds_of(site))
            log->watches[log->watch_count++] =
                (struct shared_watch){entry->key, kinds_of(site), site.offset};
    }
    qsort(log->watches, log->watch_count, sizeof(*log->watches), compare_watches);

    vector_for_each(image, &images->list) {
        if (!image->is_overlay)
            continue;
        if (log->overlay_count == SHARED_OVERLAY_LIMIT)
            return error_create("--qemu takes at most %d images", SHARED_OVERLAY_LIMIT);
        struct address_range code = image_code_range(image);
        log->overlays[log->overlay_count].start = code.start;
        log->overlays[log->overlay_count++].end = code.end;
    }
    log->rtos = rtos_find(images);
    return NULL;
}
