/* The processes and threads of a trace, whose ids may be any number or any text. */
#pragma once

#include "formats/json_file.h"

struct chrome_task {
    uint32_t id;    /* 0 if it is not such a number; then `name` is the id at first */
    string_id name; /* or none */
    size_t process; /* of a thread: an index in `items` */
};

/* Set the first field and zero the rest. */
struct chrome_tasks {
    struct recording *recording;
    VECTOR(struct chrome_task) items;
    struct map known; /* -> an index plus one */
    struct import_threads threads;
};

void chrome_tasks_deinit(struct chrome_tasks *tasks);

/* The index of the thread that an event's "pid" and "tid" name. */
size_t chrome_tasks_find(struct chrome_tasks *tasks, const json_t *event);

/* Takes in a metadata event. */
void chrome_tasks_name(struct chrome_tasks *tasks, const json_t *event);

/* The recording's thread. Names may come at the end of a file, so ask only after that. */
thread_id chrome_tasks_thread(struct chrome_tasks *tasks, size_t index);
