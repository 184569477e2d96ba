#include "view/text/tree.h"

#include "analysis/function_names.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include <string.h>

struct printer {
    const struct output *output;
    const struct call_tree *tree;
    const struct tree_layout *layout;
    const struct call_node *nodes;
    uint64_t whole; /* the total of the thread that is being printed */
    int count_width;
    struct map namesakes; /* a parent and a label -> how many of its shown children have it */
};

static bool is_shown(const struct printer *printer, uint32_t node)
{
    return node &&
           percent_of(printer->nodes[node].total, printer->whole) >= printer->layout->threshold;
}

/* The next node to show within the group, in depth-first order; 0 at its end. */
static uint32_t next_shown(const struct printer *printer, uint32_t node)
{
    const struct call_node *nodes = printer->nodes;
    if (is_shown(printer, nodes[node].first_child))
        return nodes[node].first_child;
    for (; nodes[node].depth > 1; node = nodes[node].parent)
        if (is_shown(printer, nodes[node].next_sibling))
            return nodes[node].next_sibling;
    return 0;
}

static void print_group_title(const struct printer *printer, const struct call_group *group)
{
    const struct recording *recording = printer->tree->recording;
    const struct thread *thread = &recording->threads.items[group->first_thread];
    FILE *file = printer->output->file;
    fputs(output_style(printer->output, STYLE_HEADING), file);
    text_print_visible(file, call_tree_name(printer->tree, group->node));
    if (group->thread_count > 1)
        fprintf(file, " (%s threads)", text_count(group->thread_count).text);
    else if (thread->tid)
        fprintf(file, " (pid %u, tid %u)", recording->processes.items[thread->process].pid,
                thread->tid);
    AUTO_FREE char *amount = heading_amount(printer->whole, recording_unit(recording));
    fprintf(file, ": %s, %s of all%s\n", amount,
            text_percent(percent_of(printer->whole, printer->nodes[0].total), 1).text,
            output_style(printer->output, STYLE_PLAIN));
    fprintf(file, "%s  total     self  %*s  ", output_style(printer->output, STYLE_DIM),
            printer->count_width, recording_unit(recording));
    if (printer->layout->has_calls)
        fprintf(file, "%*s  ", printer->count_width, "calls");
    fprintf(file, "function%s%s\n", printer->layout->inverted ? ", then its callers" : "",
            output_style(printer->output, STYLE_PLAIN));
}

static uint64_t namesake_key(const struct printer *printer, uint32_t id)
{
    const char *label = function_label(printer->tree->recording, printer->nodes[id].function);
    return hash_pair(printer->nodes[id].parent, hash_bytes(label, strlen(label)));
}

/* With its module, if another beside it reads the same. */
static void print_function(const struct printer *printer, uint32_t id)
{
    struct recording *recording = printer->tree->recording;
    const struct call_node *nodes = printer->nodes;
    text_print_visible(printer->output->file, function_label(recording, nodes[id].function));
    if (map_value(&printer->namesakes, namesake_key(printer, id)) > 1) {
        fputs(" in ", printer->output->file);
        text_print_visible(
            printer->output->file,
            module_label(recording, recording->functions.items[nodes[id].function].module));
    }
}

static void print_node(const struct printer *printer, uint32_t id, const char *guide,
                       const char *joint)
{
    const struct output *output = printer->output;
    const struct call_node *node = &printer->nodes[id];
    double self = percent_of(node->self, printer->whole);
    fprintf(output->file, "%7s  ", text_percent(percent_of(node->total, printer->whole), 2).text);
    if (node->self)
        fprintf(output->file, "%s%7s%s  ", output_style(output, style_of_percent(self)),
                text_percent(self, 2).text, output_style(output, STYLE_PLAIN));
    else
        fprintf(output->file, "%9s", "");
    fprintf(output->file, "%*s  ", printer->count_width, text_count(node->total).text);
    if (printer->layout->has_calls)
        fprintf(output->file, "%*s  ", printer->count_width,
                node->calls ? text_count(node->calls).text : "");
    fprintf(output->file, "%s%s%s%s", output_style(output, STYLE_DIM), guide, joint,
            output_style(output, STYLE_PLAIN));
    print_function(printer, id);
    if (node->inlined)
        fprintf(output->file, " %s(inlined)%s", output_style(output, STYLE_DIM),
                output_style(output, STYLE_PLAIN));
    putc('\n', output->file);
}

/* Lines move right only where the tree forks, so that deep stacks still fit a terminal. */
static void print_group(struct printer *printer, const struct call_group *group)
{
    for (uint32_t id = group->node; (id = next_shown(printer, id));)
        map_at(&printer->namesakes, namesake_key(printer, id))->value++;
    print_group_title(printer, group);
    AUTO(buffer_deinit) struct buffer guide = {0};
    AUTO(vector_deinit) u64_vector guide_sizes = {0}; /* by depth: the guide of its children */
    for (uint32_t id = group->node; (id = next_shown(printer, id));) {
        const struct call_node *node = &printer->nodes[id];
        vector_resize(&guide_sizes, node->depth + 1);
        guide.size = guide_sizes.items[node->depth - 1];
        bool more = is_shown(printer, node->next_sibling);
        bool only = !more && printer->nodes[node->parent].first_child == id;
        const char *joint = more ? "|- " : "`- ";
        print_node(printer, id, buffer_string(&guide), only ? "" : joint);
        if (!only)
            buffer_append_string(&guide, more ? "|  " : "   ");
        guide_sizes.items[node->depth] = guide.size;
    }
    putc('\n', printer->output->file);
}

static void put_group(const struct printer *printer, struct json_writer *json,
                      const struct call_group *group)
{
    const struct recording *recording = printer->tree->recording;
    const struct thread *thread = &recording->threads.items[group->first_thread];
    json_begin_object(json, NULL);
    json_put_string(json, "name", call_tree_name(printer->tree, group->node));
    json_put_unsigned(json, "pid", recording->processes.items[thread->process].pid);
    json_put_unsigned(json, "tid", thread->tid);
    json_put_unsigned(json, "thread_count", group->thread_count);
    json_put_unsigned(json, "total", printer->whole);
    json_begin_array(json, "children");
    uint32_t open = 1; /* the depth of the innermost object that is open */
    for (uint32_t id = group->node;;) {
        id = next_shown(printer, id);
        const struct call_node *node = &printer->nodes[id];
        for (; open >= MAX(node->depth, 1); open--) {
            json_end_array(json);
            json_end_object(json);
        }
        if (!id)
            return;
        const struct function *function = &recording->functions.items[node->function];
        json_begin_object(json, NULL);
        json_put_string(json, "name", function_name(printer->tree->recording, node->function));
        json_put_string(json, "module", lookup_module_path(recording, function->module));
        json_put_string(json, "file", recording_string(recording, function->file));
        json_put_unsigned(json, "line", function->line);
        json_put_bool(json, "inlined", node->inlined);
        json_put_unsigned(json, "total", node->total);
        json_put_unsigned(json, "self", node->self);
        if (printer->layout->has_calls)
            json_put_unsigned(json, "calls", node->calls);
        json_begin_array(json, "children");
        open = node->depth;
    }
}

void tree_print(const struct output *output, const struct subject *subject,
                const struct call_tree *tree, const struct tree_layout *layout)
{
    struct printer printer = {output, tree, layout, tree->nodes.items};
    uint64_t total = printer.nodes[0].total;
    printer.count_width =
        (int)MAX(strlen(text_count(total).text), strlen(recording_unit(tree->recording)));
    struct json_writer json = {.output = output->file};
    if (output->json) {
        output_begin(output);
        json_begin_object(&json, NULL);
        heading_put_json(&json, subject, total);
        json_begin_array(&json, "threads");
    } else {
        heading_print(output, subject, total);
    }
    for (uint32_t id = printer.nodes[0].first_child; id; id = printer.nodes[id].next_sibling) {
        printer.whole = printer.nodes[id].total;
        if (output->json)
            put_group(&printer, &json, &tree->groups.items[id - 1]);
        else
            print_group(&printer, &tree->groups.items[id - 1]);
    }
    map_deinit(&printer.namesakes);
    if (output->json) {
        json_end_array(&json);
        json_end_object(&json);
    } else if (layout->threshold > 0 && total) {
        fprintf(output->file, "Calls under %g%% of their thread are left out: see --threshold.\n",
                layout->threshold);
    }
}
