/*
 * The tables of a recording, whose checksums would keep a fuzzer of whole files out. Whatever the
 * reader lets through goes to the views and to every exporter.
 */
#include "analysis/inverted_tree.h"
#include "base/file.h"
#include "base/memory.h"
#include "binary/search/binaries.h"
#include "formats/exporter.h"
#include "recording/file/reader.h"
#include "view/text/info.h"
#include "view/text/processes.h"
#include "view/text/report.h"
#include "view/text/samples.h"
#include "view/text/tree.h"
#include "view/text/waits.h"
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct error *open_tables(const uint8_t *bytes, size_t size, struct recording **recording)
{
    static const char header[] = FILE_MAGIC "\1\0\0\0\1\0\0\0";
    const uint8_t ends_flush = 1;
    AUTO(buffer_deinit) struct buffer chunk = {0};
    struct chunk_packer *packer = chunk_packer_create(1);
    chunk_pack(packer, CHUNK_TABLES, &ends_flush, 1, bytes, size, &chunk);
    chunk_packer_destroy(packer);
    AUTO_CLOSE int descriptor = memfd_create("input", MFD_CLOEXEC);
    if (error_discard(file_write_all(descriptor, "input", header, FILE_HEADER_SIZE)) ||
        error_discard(file_write_all(descriptor, "input", chunk.bytes, chunk.size)))
        abort();
    return reader_open(descriptor, "input", recording);
}

static void print_views(const struct output *output, const struct subject *subject)
{
    struct recording *recording = subject->recording;
    info_print(output, subject);
    error_discard(samples_print(output, subject));
    for (enum breakdown_key key = BY_FUNCTION; key <= BY_PROGRAM; key++) {
        AUTO(report_deinit) struct report report = {0};
        if (!error_discard(
                breakdown_compute(recording, subject->filter, key, NULL, &report.breakdown)))
            report_print(output, subject, &report, SIZE_MAX);
    }
    AUTO(process_tree_deinit) struct process_tree processes;
    if (!error_discard(process_tree_compute(subject, &processes)))
        processes_print(output, subject, &processes);
    if (recording->info.mode == MODE_WALL) {
        AUTO(waits_deinit) struct waits waits;
        waits_compute(recording, subject->filter, false, &waits);
        waits_print(output, subject, &waits, 0, false);
    }
    AUTO(profile_deinit) struct profile profile = {0};
    if (error_discard(
            profile_collect(recording, subject->filter, DETAIL_FUNCTIONS, NULL, &profile)))
        return;
    const struct tree_layout layout = {.inverted = true};
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_build(&profile, (struct call_tree_options){GROUP_THREAD_POOL}, &tree);
    call_tree_invert(&tree, 0);
    tree_print(output, subject, &tree, &layout);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    unsetenv("DEBUGINFOD_URLS");
    AUTO(recording_cleanup) struct recording *recording = NULL;
    if (error_discard(open_tables(bytes, size, &recording)))
        return 0;
    const struct filter filter = {.has_time = size & 1, .from = 1000, .to = INT64_MAX};
    const struct subject subject = {.name = "input",
                                    .recording = recording,
                                    .filter = &filter,
                                    .binaries = binaries_create(&(struct binaries_options){0}),
                                    .sources = &(struct source_options){0}};
    FILE *nowhere = fopen("/dev/null", "we");
    print_views(&(struct output){.file = nowhere, .json = size & 2}, &subject);
    registry_for_each(slot, exporter)
        error_discard((*slot)->write(&(struct export_request){&subject, .output = nowhere}));
    fclose(nowhere);
    binaries_destroy(subject.binaries);
    return 0;
}
