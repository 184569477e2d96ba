#include "view/text/processes.h"

#include "analysis/ending.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/text/heading.h"
#include <string.h>
#include <sys/wait.h>

enum {
    DEEPEST_INDENT = 20,
    WIDEST_COMMAND = 120, /* without --full-names */
};

static void list_arguments(const struct recording *recording, const struct process *process,
                           string_vector *arguments)
{
    const struct blob *all = &recording->strings.items[process->arguments];
    for (size_t offset = 0; offset < all->size; offset += strlen(all->bytes + offset) + 1)
        vector_push(arguments, all->bytes + offset);
}

/* What `ps` showed last, unless that is just the arguments. */
static const char *title_of(const struct recording *recording, const struct process *process)
{
    const struct blob *arguments = &recording->strings.items[process->arguments];
    const char *title = recording_string(recording, process->command_line);
    for (size_t i = 0; title[i]; i++)
        if (i >= arguments->size || title[i] != (arguments->bytes[i] ?: ' '))
            return title;
    return *title && arguments->size > strlen(title) + 2 ? title : NULL;
}

static const char *program_of(const struct recording *recording, const struct process *process)
{
    return recording_string(recording, process->program ?: process->name);
}

static bool has_exit_status(const struct process *process)
{
    return (process->flags & PROCESS_EXITED) && WIFEXITED(process->wait_status);
}

static bool has_times(const struct recording *recording)
{
    return !(recording->info.flags & RECORDING_NO_TIMES);
}

static bool began_earlier(const struct recording *recording, const struct process_node *node)
{
    return recording->processes.items[node->first].flags & PROCESS_BEGAN_EARLIER;
}

static void put_arguments(struct json_writer *json, const struct recording *recording,
                          const struct process *process)
{
    if (!process->arguments) {
        json_put_null(json, "arguments");
        return;
    }
    AUTO(vector_deinit) string_vector arguments = {0};
    list_arguments(recording, process, &arguments);
    json_begin_array(json, "arguments");
    vector_for_each(argument, &arguments)
        json_put_string(json, NULL, *argument);
    json_end_array(json);
}

static void put_number(struct json_writer *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_put_unsigned(json, key, value);
    else
        json_put_null(json, key);
}

static void put_seconds(struct json_writer *json, const char *key, bool is_known, uint64_t time)
{
    if (is_known)
        json_put_double(json, key, clock_seconds(time));
    else
        json_put_null(json, key);
}

static void put_process(struct json_writer *json, const struct recording *recording,
                        const struct process_tree *tree, const struct process_node *node)
{
    const struct process *rows = recording->processes.items, *process = &rows[node->last];
    uint32_t signal = ending_signal_of(process);
    json_begin_object(json, NULL);
    json_put_unsigned(json, "pid", process->pid);
    put_number(json, "parent", node->parent, rows[tree->nodes.items[node->parent].last].pid);
    json_put_string(json, "name", recording_string(recording, process->name));
    json_put_string(json, "program",
                    process->program ? recording_string(recording, process->program) : NULL);
    put_arguments(json, recording, process);
    json_put_string(json, "title", title_of(recording, process));
    put_seconds(json, "start_s", has_times(recording) && !began_earlier(recording, node),
                node->start);
    put_seconds(json, "duration_s", has_times(recording), node->duration);
    json_put_unsigned(json, "total", node->total);
    json_put_unsigned(json, "tree_total", node->tree_total);
    json_put_bool(json, "ended", node->has_ended);
    put_number(json, "exit_status", has_exit_status(process), WEXITSTATUS(process->wait_status));
    json_put_string(json, "signal", signal ? ending_signal_name(signal) : NULL);
    json_end_object(json);
}

static void print_json(FILE *file, const struct subject *subject, const struct process_tree *tree)
{
    struct json_writer json = {.output = file};
    json_begin_object(&json, NULL);
    heading_put_json(&json, subject, tree->count);
    json_begin_array(&json, "processes");
    vector_for_each(id, &tree->order)
        put_process(&json, subject->recording, tree, &tree->nodes.items[*id]);
    json_end_array(&json);
    json_end_object(&json);
}

static char *describe_command(const struct recording *recording, const struct process *process)
{
    const char *title = title_of(recording, process);
    AUTO(vector_deinit) string_vector arguments = {0};
    list_arguments(recording, process, &arguments);
    if (title || arguments.count == 1)
        return string_copy(title ?: arguments.items[0]);
    if (!arguments.count)
        return string_format("[%s]", program_of(recording, process));
    struct buffer text = {0};
    vector_for_each(argument, &arguments) {
        buffer_append_string(&text, text.size ? " " : "");
        text_append_shell_word(&text, *argument);
    }
    return buffer_take_string(&text);
}

static struct number_text ending_text(const struct recording *recording,
                                      const struct process_node *node)
{
    const struct process *process = &recording->processes.items[node->last];
    uint32_t signal = ending_signal_of(process);
    struct number_text text;
    if (has_exit_status(process))
        snprintf(text.text, sizeof(text.text), "exit %d", WEXITSTATUS(process->wait_status));
    else
        snprintf(text.text, sizeof(text.text), "%s",
                 signal                 ? ending_signal_name(signal)
                 : node->has_ended      ? "ended"
                 : has_times(recording) ? "running"
                                        : "");
    return text;
}

static void print_process(const struct output *output, const struct recording *recording,
                          const struct process_tree *tree, const struct process_node *node)
{
    const struct process *process = &recording->processes.items[node->last];
    FILE *file = output->file;
    double share = percent_of(node->total, tree->count);
    fprintf(file, "%s%7s%s  %7s  ", output_style(output, style_of_percent(share)),
            text_percent(share, 2).text, output_style(output, STYLE_PLAIN),
            text_percent(percent_of(node->tree_total, tree->count), 2).text);
    if (!has_times(recording))
        fprintf(file, "%20s", "");
    else if (began_earlier(recording, node))
        fprintf(file, "%9s  %9s", "earlier", text_duration(node->duration).text);
    else
        fprintf(file, "%7.3f s  %9s", clock_seconds(node->start),
                text_duration(node->duration).text);
    bool has_failed = (process->flags & PROCESS_EXITED) && process->wait_status;
    fprintf(file, "  %s%-9s%s %7u  %*s",
            output_style(output, has_failed ? STYLE_WARNING : STYLE_PLAIN),
            ending_text(recording, node).text, output_style(output, STYLE_PLAIN), process->pid,
            2 * (int)MIN(node->depth, DEEPEST_INDENT), "");
    AUTO_FREE char *command = describe_command(recording, process);
    text_print_shortened(file, command, recording->full_names ? INT_MAX : WIDEST_COMMAND);
    putc('\n', file);
}

void processes_print(const struct output *output, const struct subject *subject,
                     const struct process_tree *tree)
{
    if (output->json) {
        output_begin(output);
        print_json(output->file, subject, tree);
        return;
    }
    heading_print(output, subject, tree->count);
    if (tree->order.count)
        fprintf(output->file, "%s%7s  %7s  %9s  %9s  %-9s %7s  command%s\n",
                output_style(output, STYLE_HEADING), "self", "tree", "start", "duration", "end",
                "pid", output_style(output, STYLE_PLAIN));
    vector_for_each(id, &tree->order)
        print_process(output, subject->recording, tree, &tree->nodes.items[*id]);
}
