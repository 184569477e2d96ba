#include "formats/exporter.h"
#include "formats/pprof/builder.h"

static struct error *write_pprof(const struct export_request *request)
{
    const struct subject *subject = request->subject;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_ADDRESSES, subject->progress,
                        &profile));
    struct pprof_options options = {.event = subject->filter->event, .is_whole = true};
    struct pprof_builder *builder = pprof_builder_create(&profile, options);
    vector_for_each(entry, &profile.entries)
        if (entry->count)
            pprof_builder_add(builder, entry);
    AUTO(buffer_deinit) struct buffer gzipped = {0};
    pprof_builder_finish(builder, subject->recording->info.start_date, &gzipped);
    pprof_builder_destroy(builder);
    fwrite(gzipped.bytes, 1, gzipped.size, request->output);
    return NULL;
}

static const struct exporter pprof_exporter = {
    .name = "pprof",
    .description = "for `go tool pprof` and profile stores",
    .suffixes = {".pprof", ".pb.gz", ".pprof.gz"},
    .binary = true,
    .shows_weights = true,
    .write = write_pprof,
};
REGISTRY_ADD(exporter, pprof_exporter);
