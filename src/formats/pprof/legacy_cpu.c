/*
 * The CPU profile of gperftools, in the machine's words: a header, records of a count, a depth and
 * that many addresses, a last record of count 0, and then the mappings as text.
 */
#include "base/clock.h"
#include "base/cursor.h"
#include "formats/pprof/legacy.h"

struct words {
    struct cursor cursor;
    size_t size;
};

static uint64_t take_word(struct words *words)
{
    return cursor_number(&words->cursor, words->size);
}

/* The header is 0, 3, 0, the period in microseconds, 0. Gives the period, or 0 for another file. */
static uint64_t read_header(const uint8_t *bytes, size_t size, struct words *words)
{
    for (unsigned form = 0; form < 4; form++) {
        *words = (struct words){cursor_over(bytes, size), form & 2 ? 4 : 8};
        words->cursor.big_endian = form & 1;
        uint64_t header[5];
        for (size_t i = 0; i < COUNT_OF(header); i++)
            header[i] = take_word(words);
        if (!words->cursor.failed && !header[0] && header[1] == 3 && !header[2] && !header[4])
            return header[3];
    }
    return 0;
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return read_header(bytes, size, &(struct words){0}) ? 90 : 0;
}

/* False at the last record, or where the file is cut off. The leaf may be there twice: from the
 * signal's context, and from the unwinder. */
static bool take_record(struct words *words, uint64_t *count, u64_vector *addresses)
{
    *count = take_word(words);
    addresses->count = 0;
    for (uint64_t i = 0, depth = take_word(words); i < depth && !words->cursor.failed; i++) {
        uint64_t address = take_word(words);
        if (i != 1 || address != addresses->items[0])
            vector_push(addresses, address);
    }
    return !words->cursor.failed && (*count || addresses->count != 1 || addresses->items[0]);
}

static struct error *read_profile(const struct import_request *request, struct recording *recording)
{
    struct words words;
    uint64_t period = read_header(request->bytes, request->size, &words) * NS_PER_US;
    recording_add_event(recording, "cpu", "nanoseconds", 0, period);
    AUTO(vector_deinit) u64_vector addresses = {0};
    struct sample sample = {0};
    struct words maps = words;
    while (take_record(&maps, &sample.count, &addresses))
        continue;
    recording->finished = !maps.cursor.failed;
    AUTO(legacy_process_deinit) struct legacy_process process;
    TRY(legacy_process_init(&process, request, recording, maps.cursor.next,
                            cursor_remaining(&maps.cursor)));
    sample.thread = process.thread->id;
    while (take_record(&words, &sample.count, &addresses)) {
        if (__builtin_mul_overflow(sample.count, period, &sample.weight))
            return error_create("a weight is beyond 2^64");
        TRY(import_sample(recording, legacy_process_stack(&process, &addresses, LOCATION_EXACT),
                          sample));
    }
    return NULL;
}

static const struct importer gperftools_importer = {
    .name = "gperftools", .recognise = recognise, .read = read_profile};
REGISTRY_ADD(importer, gperftools_importer);
