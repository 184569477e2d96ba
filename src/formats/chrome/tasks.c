#include "formats/chrome/tasks.h"

#include "formats/lines.h"
#include <string.h>

void chrome_tasks_deinit(struct chrome_tasks *tasks)
{
    vector_deinit(&tasks->items);
    map_deinit(&tasks->known);
    import_threads_deinit(&tasks->threads);
}

static size_t find_task(struct chrome_tasks *tasks, const json_t *id, size_t process)
{
    struct map_entry *known = map_at(&tasks->known, hash_pair(process, json_file_key(id)));
    if (!known->value) {
        struct number_text room;
        const char *text = json_file_spell(id, &room), *next = text;
        uint64_t number = 0;
        bool fits = lines_take_number(&next, 10, &number) && !*next && number <= UINT32_MAX;
        vector_push(&tasks->items,
                    (struct chrome_task){fits ? (uint32_t)number : 0,
                                         fits ? 0 : recording_intern_string(tasks->recording, text),
                                         process});
        known->value = tasks->items.count;
    }
    return known->value - 1;
}

size_t chrome_tasks_find(struct chrome_tasks *tasks, const json_t *event)
{
    size_t process = find_task(tasks, json_object_get(event, "pid"), SIZE_MAX);
    return find_task(tasks, json_object_get(event, "tid"), process);
}

void chrome_tasks_name(struct chrome_tasks *tasks, const json_t *event)
{
    const char *what = json_file_text(event, "name") ?: "";
    const char *name = json_file_text(json_object_get(event, "args"), "name");
    size_t index = chrome_tasks_find(tasks, event);
    if (strcmp(what, "process_name") == 0)
        index = tasks->items.items[index].process;
    else if (strcmp(what, "thread_name") != 0)
        return;
    if (name)
        tasks->items.items[index].name = recording_intern_string(tasks->recording, name);
}

thread_id chrome_tasks_thread(struct chrome_tasks *tasks, size_t index)
{
    struct recording *recording = tasks->recording;
    const struct chrome_task *thread = &tasks->items.items[index];
    const struct chrome_task *process = &tasks->items.items[thread->process];
    return import_thread(&tasks->threads, recording, process->id,
                         recording_string(recording, process->name), thread->id,
                         recording_string(recording, thread->name));
}
