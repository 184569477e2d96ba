/* Whatever opens, however damaged its file was, keeps its total through every export. */
#include "analysis/profile.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/exporter.h"
#include "formats/open.h"
#include "unit.h"
#include <sys/mman.h>

enum {
    MUTATIONS = 150,
    SEED_LIMIT = 1 << 16
};

static const char *const seeds[] = {"folded",
                                    "folded-utf16-gzip",
                                    "perf-script",
                                    "perf-data-file",
                                    "perf-data-pipe-zstd",
                                    "perf-data-stack-copy",
                                    "pprof",
                                    "speedscope",
                                    "firefox",
                                    "chrome",
                                    "callgrind"};
static const char *const formats[] = {"pprof", "speedscope", "firefox", "chrome", "callgrind"};
static const struct filter everything;

static struct error *open_bytes(struct binaries *binaries, const void *bytes, size_t size,
                                struct recording **recording)
{
    AUTO_CLOSE int descriptor = memfd_create("input", MFD_CLOEXEC);
    assert_ok(file_write_all(descriptor, "input", bytes, size));
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
    return formats_open(path, &(struct open_options){.binaries = binaries}, recording);
}

static uint64_t total_of(struct recording *recording)
{
    AUTO(profile_deinit) struct profile profile = {0};
    assert_ok(profile_collect(recording, &everything, DETAIL_FUNCTIONS, NULL, &profile));
    return profile.count;
}

static void check_round_trip(struct binaries *binaries, struct recording *recording,
                             const char *format)
{
    const struct exporter *exporter = NULL;
    assert_ok(exporter_find(format, NULL, &exporter));
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    struct subject subject = {"input", recording, &everything, binaries};
    struct export_request request = {.subject = &subject, .output = open_memstream(&bytes, &size)};
    assert_ok(exporter->write(&request));
    assert_int_equal(fclose(request.output), 0);

    AUTO(recording_cleanup) struct recording *again = NULL;
    assert_ok(open_bytes(binaries, bytes, size, &again));
    assert_int_equal(total_of(again), total_of(recording));
}

static void mutate(uint64_t *seed, struct buffer *file)
{
    static const uint8_t telling[] = {0, 0xff, '0', '9', '\n', ' ', '-', '('};
    uint8_t *byte = &file->bytes[unit_random(seed) % file->size];
    uint64_t choice = unit_random(seed);
    if (choice % 4 == 0)
        file->size = (size_t)(byte - file->bytes);
    else
        *byte = choice % 4 == 1 ? telling[choice / 4 % sizeof(telling)]
                                : *byte ^ (uint8_t)(1U << choice / 4 % 8);
}

static void totals_survive(void **state)
{
    struct binaries *binaries = binaries_create(&(struct binaries_options){0});
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(seeds) * MUTATIONS; i++) {
        AUTO_FREE char *path = string_format("tests/fuzz/seeds/open/%s", seeds[i / MUTATIONS]);
        AUTO(buffer_deinit) struct buffer file = {0};
        assert_ok(file_read(path, SEED_LIMIT, &file));
        bool is_intact = i % MUTATIONS < COUNT_OF(formats);
        if (!is_intact)
            mutate(&seed, &file);
        AUTO(recording_cleanup) struct recording *recording = NULL;
        bool failed = error_discard(open_bytes(binaries, file.bytes, file.size, &recording));
        assert_true(!is_intact || (!failed && total_of(recording) > 0));
        if (!failed)
            check_round_trip(binaries, recording, formats[i % COUNT_OF(formats)]);
    }
    binaries_destroy(binaries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(totals_survive)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
