#include "binary/elf/inflation.h"

#include "base/helper_thread.h"
#include "base/memory.h"
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    EXPANSION_LIMIT = 1100, /* a little more than deflate can reach */
    HUGE_PAGE = 2 << 20,
    WORTH_A_THREAD = 256 << 10,
};

struct inflation {
    const struct contents *contents;
    struct cursor input;
    uint32_t method;
    uint64_t size;
    uint8_t *output;
    pthread_t thread;
    bool has_thread;
};

static bool decompress(uint32_t method, const struct cursor *input, uint8_t *output, size_t size)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(output, size, input->next, cursor_remaining(input)) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && method == COMPRESSED_WITH_ZLIB &&
                libdeflate_zlib_decompress(inflater, input->next, cursor_remaining(input), output,
                                           size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

/* With a zero after it. NULL if there is not that much: the size is only what a file claims. */
static uint8_t *allocate_output(size_t size)
{
    void *output = NULL;
    if (posix_memalign(&output, size >= HUGE_PAGE ? HUGE_PAGE : sizeof(void *), size + 1))
        return NULL;
    if (size >= HUGE_PAGE) /* otherwise the page faults take as long as the inflating */
        madvise(output, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    ((uint8_t *)output)[size] = 0;
    return output;
}

static void *inflate_now(void *argument)
{
    struct inflation *inflation = argument;
    const struct cursor *input = &inflation->input;
    if (input->failed || inflation->size / EXPANSION_LIMIT > cursor_remaining(input))
        return NULL;
    AUTO_FREE uint8_t *output = allocate_output(inflation->size);
    if (!output || !decompress(inflation->method, input, output, inflation->size))
        return NULL;
    inflation->output = TAKE(output);
    contents_release(inflation->contents, (size_t)(input->next - inflation->contents->bytes),
                     cursor_remaining(input));
    return NULL;
}

struct inflation *inflation_create(const struct contents *contents, struct cursor input,
                                   uint32_t method, uint64_t size)
{
    struct inflation *inflation = MEMORY_NEW(struct inflation);
    *inflation = (struct inflation){contents, input, method, size};
    return inflation;
}

static void join(struct inflation *inflation)
{
    if (inflation->has_thread)
        pthread_join(inflation->thread, NULL);
    inflation->has_thread = false;
}

void inflation_destroy(struct inflation *inflation)
{
    if (!inflation)
        return;
    join(inflation);
    free(inflation->output);
    free(inflation);
}

void inflation_begin(struct inflation *inflation)
{
    inflation->has_thread = inflation->size >= WORTH_A_THREAD &&
                            !helper_thread_start(&inflation->thread, inflate_now, inflation);
}

const uint8_t *inflation_finish(struct inflation *inflation, size_t *size)
{
    join(inflation);
    if (!inflation->output)
        inflate_now(inflation);
    *size = inflation->size;
    return inflation->output;
}
