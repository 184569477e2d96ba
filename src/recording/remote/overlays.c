#include "recording/remote/overlays.h"

static bool overlap(const struct target_image *first, const struct target_image *second)
{
    struct address_range a = image_code_range(first), b = image_code_range(second);
    return first != second && (image_holds(first, b.start) || image_holds(second, a.start));
}

void overlays_find(struct images *images)
{
    vector_for_each(image, &images->list) {
        vector_for_each(other, &images->list)
            image->overlaps |= overlap(image, other);
        image->is_overlay =
            image->overlaps || (image != images->list.items && !images->is_cortex_m);
    }
    images->overlay = SIZE_MAX;
}

bool overlays_cover(const struct images *images, uint64_t address)
{
    vector_for_each(image, &images->list)
        if (image->is_overlay && image_holds(image, address))
            return true;
    return false;
}

/* How many bytes agree; 0 unless most do. Zeroes agree by chance, and count for nothing. */
static size_t count_agreeing(const struct target_image *image, uint64_t start, const uint8_t *bytes,
                             size_t size)
{
    uint64_t first = MAX(start, image_code_range(image).start);
    size_t available = 0, agreeing = 0, differing = 0;
    const uint8_t *expected = binary_bytes_at(image->binary, first - image->bias, &available);
    for (size_t i = 0; expected && i < available && first - start + i < size; i++) {
        bool agrees = expected[i] == bytes[first - start + i];
        agreeing += agrees && expected[i];
        differing += !agrees && expected[i];
    }
    return agreeing > 3 * differing ? agreeing - differing : 0;
}

void overlays_select(struct images *images, uint64_t address, uint64_t start, const uint8_t *bytes,
                     size_t size)
{
    size_t best = 0, before = images->overlay;
    images->overlay = SIZE_MAX;
    for (size_t i = 0; i < images->list.count; i++) {
        const struct target_image *image = &images->list.items[i];
        size_t agreeing = image->is_overlay && image_holds(image, address)
                              ? count_agreeing(image, start, bytes, size)
                              : 0;
        /* Programs can share a page of a library. */
        if (agreeing > best || (agreeing && agreeing == best && i == before)) {
            best = agreeing;
            images->overlay = i;
        }
    }
    if (best)
        images->list.items[images->overlay].has_run = true;
}
