#include "capture/remote/tracing.h"

struct error *tracing_check_symbols(const struct capture_request *request,
                                    const struct images *images)
{
    const char *const names[] = {request->start_symbol, request->stop_symbol};
    AUTO(vector_deinit) u64_vector addresses = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && !images_find_symbol(images, names[i], &addresses))
            return images_unknown_symbol(images, names[i]);
    return NULL;
}

struct error *tracing_begin(struct session *session)
{
    session->capture_flushes = true;
    return session_begin(session);
}

static struct trace_sink_options sink_options(const struct session *session)
{
    return (struct trace_sink_options){
        .writer = session->writer,
        .counts = session->request->counts,
        .last = session->request->last,
        .region = session->region,
        .binaries = session->binaries,
    };
}

static bool wants_thread(const void *request, const char *name)
{
    return capture_wants_thread(request, name);
}

struct flow_options tracing_flow_options(const struct session *session, struct images *images,
                                         bool is_process)
{
    return (struct flow_options){
        .sink = sink_options(session),
        .images = images,
        .is_process = is_process,
        .wants_thread = wants_thread,
        .filter = session->request,
    };
}

void tracing_note_unused_images(struct recording *recording, const struct images *images)
{
    vector_for_each(image, &images->list)
        if (image->is_overlay && !image->overlaps && !image->has_run)
            recording_add_note(
                recording,
                "no code of %s ran; if it should have, give the build that the target runs",
                binary_info(image->binary)->path);
}

void tracing_note_missed(struct session *session, bool started, bool stopped)
{
    const struct capture_request *request = session->request;
    if (request->start_symbol && !started)
        recording_add_note(session->recording, "the target never reached %s, so nothing was traced",
                           request->start_symbol);
    else if (request->stop_symbol && !stopped)
        recording_add_note(session->recording, "the trace ended before the target reached %s",
                           request->stop_symbol);
}
