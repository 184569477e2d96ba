/* Any bytes as a file: recognition, every importer and the reader, then the common analyses. */
#include "analysis/breakdown.h"
#include "analysis/call_tree.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/open.h"
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void analyse(struct recording *recording)
{
    const struct filter everything = {0};
    AUTO(profile_deinit) struct profile profile = {0};
    if (error_discard(profile_collect(recording, &everything, DETAIL_ADDRESSES, NULL, &profile)))
        return;
    AUTO(breakdown_deinit) struct breakdown breakdown;
    breakdown_of_profile(&profile, BY_LINE, &breakdown);
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_build(&profile, (struct call_tree_options){.grouping = GROUP_THREAD_POOL}, &tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create("input", MFD_CLOEXEC);
    if (error_discard(file_write_all(descriptor, "input", bytes, size)))
        abort();
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
    const struct binaries_options nothing = {0};
    const char *image = "tests/fuzz/seeds/elf/arm-dwarf4-zlib"; /* what a gsp trace ran */
    struct open_options options = {.images = &(string_vector){&image, 1},
                                   .binaries = binaries_create(&nothing)};
    struct recording *recording = NULL;
    if (!error_discard(formats_open(path, &options, &recording)))
        analyse(recording);
    recording_destroy(recording);
    binaries_destroy(options.binaries);
    return 0;
}
