/* A flame graph as one SVG file. With a baseline, colour shows what grew and what shrank. */
#include "analysis/caveats.h"
#include "analysis/diff/diff.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/exporter.h"
#include "recording/model/lookup.h"
#include <math.h>
#include <string.h>

extern const char flame_graph_script[];

enum {
    ROW_HEIGHT = 17,
    LINE_HEIGHT = 16,
    TITLE_HEIGHT = 34,
    FOOT_HEIGHT = 28
};

/* A tenth of a pixel. Narrower frames stay part of their callers. */
#define NARROWEST_PERCENT 0.01

static const char style[] =
    "text{font:12px sans-serif;fill:#111}"
    "#title{font-size:15px;font-weight:bold}.note{fill:#8a3800}"
    "#search,#reset{cursor:pointer;fill:#0645ad}"
    "#frames svg{cursor:pointer}#frames rect{stroke:#fff;stroke-width:1}"
    "#frames svg:hover rect{stroke:#000}.found rect{fill:#d862f0}.caller{opacity:.55}"
    ".hidden{display:none}";

struct graph {
    const struct export_request *request;
    struct call_tree tree;
    int bottom; /* the y of the root's row */

    /* With a baseline: each node's total there, and what one count is worth on each side. */
    struct diff units;
    u64_vector old_totals;
    double worth[2];
};

static struct error *build_tree(const struct export_request *request, const struct subject *subject,
                                bool by_weight, struct call_tree *tree, double *worth)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(subject->recording, subject->filter, DETAIL_FUNCTIONS, subject->progress,
                        &profile));
    *worth = by_weight && profile.count ? (double)profile.weight / (double)profile.count : 1;
    enum call_tree_grouping grouping = request->by_thread ? GROUP_THREAD_NAME : GROUP_NONE;
    call_tree_build(&profile, (struct call_tree_options){.grouping = grouping, .by_name = true},
                    tree);
    return NULL;
}

static struct error *graph_init(struct graph *graph, const struct export_request *request)
{
    graph->request = request;
    if (request->baseline)
        TRY(diff_choose_unit(request->baseline, request->subject, &graph->units));
    bool by_weight = graph->units.by_weight;
    TRY(build_tree(request, request->subject, by_weight, &graph->tree, &graph->worth[NEW]));
    if (!request->baseline)
        return NULL;
    AUTO(call_tree_deinit) struct call_tree old = {0};
    TRY(build_tree(request, request->baseline, by_weight, &old, &graph->worth[OLD]));
    diff_match_trees(&old, &graph->tree, &graph->old_totals);
    return NULL;
}

static void graph_deinit(struct graph *graph)
{
    call_tree_deinit(&graph->tree);
    vector_deinit(&graph->old_totals);
}

static double share_of(const struct graph *graph, uint32_t node)
{
    return percent_of(graph->tree.nodes.items[node].total, graph->tree.nodes.items[0].total);
}

static struct diff_amount change_of(const struct graph *graph, uint32_t node)
{
    struct diff_amount amount = {
        .count = {graph->old_totals.items[node], graph->tree.nodes.items[node].total}};
    for (int side = OLD; side <= NEW; side++)
        amount.value[side] = (uint64_t)((double)amount.count[side] * graph->worth[side]);
    return amount;
}

/* Red grew and blue shrank, the more the deeper. Grey is unchanged, or within noise. */
static void print_change_colour(const struct graph *graph, uint32_t node)
{
    struct diff_amount amount = change_of(graph, node);
    double change =
        diff_change(&amount) / (double)MAX(MAX(amount.value[OLD], amount.value[NEW]), 1);
    if (change == 0 || (!graph->units.exact && diff_is_noise(&amount)))
        fputs("#ddd", graph->request->output);
    else
        fprintf(graph->request->output, "hsl(%d,85%%,%.0f%%)", change > 0 ? 5 : 215,
                88 - 26 * sqrt(fabs(change)));
}

/* Warm for programs and blue for the kernel, each function keeping its own shade. */
static void print_colour(const struct graph *graph, uint32_t id)
{
    const struct recording *recording = graph->tree.recording;
    const struct call_node *node = &graph->tree.nodes.items[id];
    const struct function *function = &recording->functions.items[node->function];
    const char *name = call_tree_name(&graph->tree, id);
    unsigned shade = (unsigned)(hash_bytes(name, strlen(name)) % 1024);
    bool in_kernel = recording->modules.items[function->module].kind == MODULE_KERNEL;
    if (graph->request->baseline)
        print_change_colour(graph, id);
    else if (!node->function || (function->flags & FUNCTION_MARKER))
        fputs("#ccc", graph->request->output);
    else
        fprintf(graph->request->output, "hsl(%u,85%%,%u%%)", (in_kernel ? 185 : 12) + shade % 36,
                (node->inlined ? 76 : 62) + shade / 128);
}

static void print_frame(const struct graph *graph, uint32_t id, uint64_t left)
{
    FILE *file = graph->request->output;
    const struct call_node *node = &graph->tree.nodes.items[id];
    const char *name = call_tree_name(&graph->tree, id);
    fprintf(file, "<svg x=\"%.4f%%\" y=\"%ld\" width=\"%.4f%%\" height=\"%d\"><title>",
            percent_of(left, graph->tree.nodes.items[0].total),
            graph->bottom - (long)node->depth * ROW_HEIGHT, share_of(graph, id), ROW_HEIGHT);
    text_print_xml(file, name);
    fprintf(file, " (%s%s ", node->inlined ? "inlined, " : "", text_count(node->total).text);
    text_print_xml(file, recording_unit(graph->tree.recording));
    fprintf(file, ", %.2f%%", share_of(graph, id));
    if (graph->request->baseline)
        fprintf(file, ", was %s", text_count(graph->old_totals.items[id]).text);
    fputs(")</title><rect width=\"100%\" height=\"100%\" rx=\"2\" fill=\"", file);
    print_colour(graph, id);
    fputs("\"/><text x=\"4\" y=\"13\">", file);
    text_print_xml(file, name);
    fputs("</text></svg>\n", file);
}

static void print_frames(const struct graph *graph)
{
    const struct call_tree *tree = &graph->tree;
    AUTO(vector_deinit) u64_vector next_left = {0}; /* by depth */
    vector_resize(&next_left, 1);
    uint32_t id = 0;
    do {
        const struct call_node *node = &tree->nodes.items[id];
        vector_resize(&next_left, node->depth + 2);
        uint64_t left = next_left.items[node->depth];
        next_left.items[node->depth] += node->total;
        next_left.items[node->depth + 1] = left;
        bool shown = share_of(graph, id) >= NARROWEST_PERCENT;
        if (shown)
            print_frame(graph, id, left);
        id = call_tree_next(tree, id, shown);
    } while (id);
}

/* Adds what the picture itself leaves out to the notes, and gives the depth of what it shows. */
static uint32_t survey(const struct graph *graph, caveat_vector *notes)
{
    uint32_t depth = 0;
    uint64_t narrow = 0;
    for (uint32_t id = 1; id < graph->tree.nodes.count; id++) {
        if (share_of(graph, id) >= NARROWEST_PERCENT)
            depth = MAX(depth, graph->tree.nodes.items[id].depth);
        else
            narrow++;
    }
    if (graph->request->baseline)
        vector_push(notes, string_format("Red grew and blue shrank since %s; what is gone "
                                         "altogether shows only in its callers",
                                         graph->request->baseline->name));
    if (narrow)
        vector_push(notes,
                    string_format("%s frame%s under %g%% not drawn, but counted in callers",
                                  text_count(narrow).text, text_plural(narrow), NARROWEST_PERCENT));
    if (!graph->tree.nodes.items[0].total)
        vector_push(notes, string_copy("There is nothing to show"));
    return depth;
}

static void print_top(const struct subject *subject, const caveat_vector *notes, FILE *file)
{
    const char *target = recording_string(subject->recording, subject->recording->info.target);
    fputs("<svg x=\"10\" width=\"80%\"><text id=\"title\" y=\"22\">", file);
    text_print_xml(file, *target ? target : subject->name);
    fputs("</text></svg>\n"
          "<g text-anchor=\"end\" transform=\"translate(-10 22)\">"
          "<text id=\"reset\" class=\"hidden\" x=\"100%\" dx=\"-60\">Reset zoom</text>"
          "<text id=\"search\" x=\"100%\">Search</text></g>\n",
          file);
    for (size_t i = 0; i < notes->count; i++) {
        fprintf(file, "<text class=\"note\" x=\"10\" y=\"%zu\">",
                TITLE_HEIGHT + i * LINE_HEIGHT + 8);
        text_print_xml(file, notes->items[i]);
        fputs("</text>\n", file);
    }
}

static struct error *write_flame_graph(const struct export_request *request)
{
    AUTO(graph_deinit) struct graph graph = {0};
    TRY(graph_init(&graph, request));
    AUTO(caveats_deinit) caveat_vector notes = {0};
    caveats_collect(request->subject->recording, &notes);
    caveats_shorten(&notes);
    uint32_t depth = survey(&graph, &notes);
    graph.bottom = TITLE_HEIGHT + (int)notes.count * LINE_HEIGHT + (int)depth * ROW_HEIGHT;
    int height = graph.bottom + ROW_HEIGHT + FOOT_HEIGHT;

    FILE *file = request->output;
    fprintf(file,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%d\">\n"
            "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            height, style);
    print_top(request->subject, &notes, file);
    fputs("<svg id=\"frames\" x=\"0.7%\" width=\"98.6%\">\n", file);
    print_frames(&graph);
    fprintf(file,
            "</svg>\n<svg x=\"10\" width=\"88%%\"><text id=\"details\" y=\"%d\"/></svg>\n"
            "<text id=\"matched\" x=\"99%%\" y=\"%d\" text-anchor=\"end\"/>\n"
            "<script><![CDATA[\n%s]]></script>\n</svg>\n",
            height - 9, height - 9, flame_graph_script);
    return NULL;
}

static const struct exporter svg_exporter = {
    .name = "svg",
    .description = "a flame graph with zoom and search",
    .suffixes = {".svg"},
    .compares = true,
    .write = write_flame_graph,
};
REGISTRY_ADD(exporter, svg_exporter);
