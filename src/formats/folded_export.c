/* Folded stacks: `root;...;leaf COUNT`, one distinct stack a line. */
#include "analysis/call_tree.h"
#include "base/text.h"
#include "formats/exporter.h"
#include <inttypes.h>

/* The format has no escapes, so a semicolon in a name becomes a colon. */
static void append_frame(struct buffer *line, const char *name)
{
    if (line->size)
        buffer_append_byte(line, ';');
    size_t start = line->size;
    text_append_visible(line, *name ? name : "[unknown]");
    for (size_t i = start; i < line->size; i++)
        if (line->bytes[i] == ';')
            line->bytes[i] = ':';
}

static struct error *write_folded(const struct export_request *request)
{
    const struct subject *subject = request->subject;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_FUNCTIONS, subject->progress,
                        &profile));
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_build(
        &profile,
        (struct call_tree_options){.grouping = request->by_thread ? GROUP_THREAD_NAME : GROUP_NONE,
                                   .by_name = true},
        &tree);

    AUTO(buffer_deinit) struct buffer line = {0};
    AUTO(vector_deinit) u64_vector ends = {0}; /* by depth: where that frame ends in `line` */
    for (uint32_t id = 0; (id = call_tree_next(&tree, id, true));) {
        const struct call_node *node = &tree.nodes.items[id];
        vector_resize(&ends, node->depth + 1);
        line.size = ends.items[node->depth - 1];
        append_frame(&line, call_tree_name(&tree, id));
        ends.items[node->depth] = line.size;
        if (node->self)
            fprintf(request->output, "%s %" PRIu64 "\n", buffer_string(&line), node->self);
    }
    return NULL;
}

static const struct exporter folded_exporter = {
    .name = "folded",
    .description = "one stack a line, for flamegraph.pl and its like",
    .suffixes = {".folded", ".collapsed"},
    .functions_only = true,
    .write = write_folded,
};
REGISTRY_ADD(exporter, folded_exporter);
