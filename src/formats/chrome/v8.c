/* Also reads the files of `node --cpu-prof` and `--heap-prof`, which DevTools saves too. */
#include "formats/chrome/v8.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include <string.h>

typedef VECTOR(const json_t *) node_vector;

void v8_profile_deinit(struct v8_profile *profile)
{
    frame_tree_deinit(&profile->tree);
    vector_deinit(&profile->samples);
}

/* The older form has the call frame's members in the node itself, and counts lines from 1. */
static location_id read_call_frame(struct recording *recording, const json_t *node)
{
    const json_t *frame = json_object_get(node, "callFrame") ?: node;
    const char *name = json_file_text(frame, "functionName") ?: "";
    const char *url = json_file_text(frame, "url") ?: "";
    size_t index = json_file_index(json_object_get(frame, "lineNumber"));
    uint32_t line = index < UINT32_MAX ? (uint32_t)index + (frame != node) : 0;
    if (strcmp(name, "(root)") == 0)
        return 0;
    AUTO_FREE char *anonymous = *name ? NULL
                                : *url
                                    ? string_format("(anonymous %s:%u)", file_base_name(url), line)
                                    : string_copy("(anonymous)");
    const char *path = text_starts_with(url, "file:///") ? url + strlen("file://") : url;
    return import_named(recording, path, anonymous ?: name, path, line);
}

/* The nodes of an old heap profile have no ids. */
static uint64_t key_of(const json_t *node)
{
    const json_t *id = json_is_object(node) ? json_object_get(node, "id") : node;
    return id ? json_file_key(id) : (uintptr_t)node;
}

/* Nodes are a list in which each names its parent or its children, or a tree below "head". */
static void read_nodes(struct frame_tree *tree, struct recording *recording, const json_t *part,
                       node_vector *nodes)
{
    const json_t *list = json_object_get(part, "nodes");
    for (size_t i = 0; i < json_array_size(list); i++)
        vector_push(nodes, json_array_get(list, i));
    if (json_object_get(part, "head"))
        vector_push(nodes, json_object_get(part, "head"));
    for (size_t i = 0; i < nodes->count; i++) {
        const json_t *node = nodes->items[i];
        const json_t *parent = json_object_get(node, "parent");
        const json_t *children = json_object_get(node, "children");
        struct frame_node *row = frame_tree_at(tree, key_of(node));
        row->location = read_call_frame(recording, node);
        if (parent && !json_is_null(parent)) {
            row->has_parent = true;
            row->parent = json_file_key(parent);
        }
        for (size_t j = 0; j < json_array_size(children); j++) {
            const json_t *child = json_array_get(children, j);
            row = frame_tree_at(tree, key_of(child));
            row->has_parent = true;
            row->parent = key_of(node);
            if (json_is_object(child))
                vector_push(nodes, child);
        }
    }
}

struct error *v8_profile_add(struct v8_profile *profile, struct recording *recording,
                             const json_t *part, const json_t *timing)
{
    AUTO(vector_deinit) node_vector nodes = {0};
    read_nodes(&profile->tree, recording, part, &nodes);
    const json_t *samples = json_object_get(part, "samples");
    const json_t *deltas = json_object_get(timing, "timeDeltas");
    const json_t *times = deltas ?: json_object_get(timing, "timestamps");
    if (json_array_size(times) < json_array_size(samples))
        return error_create("a CPU profile has more samples than times");
    uint64_t zero = json_file_moment(NULL, NS_PER_US);
    for (size_t i = 0; i < json_array_size(samples); i++) {
        uint64_t moment = json_file_moment(json_array_get(times, i), NS_PER_US);
        profile->time = deltas ? profile->time + (moment - zero) : moment;
        vector_push(
            &profile->samples,
            (struct timed_sample){profile->time, json_file_key(json_array_get(samples, i))});
    }
    return NULL;
}

/* Without a list of samples, each node has its own `amount`. */
static struct error *read_totals(struct recording *recording, const json_t *root,
                                 const char *amount, thread_id thread)
{
    recording->info.flags |= RECORDING_NO_TIMES;
    AUTO(frame_tree_deinit) struct frame_tree tree = {0};
    AUTO(vector_deinit) node_vector nodes = {0};
    read_nodes(&tree, recording, root, &nodes);
    if (!nodes.count)
        return error_create("it has no nodes");
    vector_for_each(node, &nodes) {
        struct import_stack stack;
        if (!frame_tree_stack(&tree, recording, key_of(*node), &stack))
            return error_create("a node's callers are missing, or form a loop");
        uint64_t count = json_file_scaled(json_object_get(*node, amount), 1);
        TRY(import_sample(recording, stack,
                          (struct sample){.count = count, .weight = count, .thread = thread}));
    }
    return NULL;
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return json_file_has_key(bytes, size, "functionName") &&
                   (json_file_has_key(bytes, size, "nodes") ||
                    json_file_has_key(bytes, size, "head"))
               ? 70
               : 0;
}

static struct error *read_profile(const struct import_request *request, struct recording *recording)
{
    json_auto_t *whole = NULL;
    TRY(json_file_parse(request, &whole));
    const json_t *root = json_object_get(whole, "profile") ?: whole; /* as the inspector gives it */
    recording->info.flags |= RECORDING_NAMED;
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    thread_id thread = import_thread(&threads, recording, 0, "all", 0, "all");
    if (json_object_get(json_object_get(root, "head"), "selfSize")) {
        import_set_unit(recording, "bytes");
        return read_totals(recording, root, "selfSize", thread);
    }
    if (!json_array_size(json_object_get(root, "samples")))
        return read_totals(recording, root, "hitCount", thread);
    recording_add_event(recording, "cpu", "nanoseconds", 0, 0);
    AUTO(v8_profile_deinit)
    struct v8_profile profile = {
        .time = json_file_moment(json_object_get(root, "startTime"), NS_PER_US)};
    TRY(v8_profile_add(&profile, recording, root, root));
    return timed_samples_import(&profile.samples, &profile.tree, recording, thread);
}

static const struct importer v8_importer = {
    .name = "v8", .is_text = true, .recognise = recognise, .read = read_profile};
REGISTRY_ADD(importer, v8_importer);
