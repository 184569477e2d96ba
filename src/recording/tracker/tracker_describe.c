/* What /proc says about a live process: its arguments, title, program, cgroup and parent. */
#include "recording/tracker/tracker_private.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define LEAST_LOOK_INTERVAL (10 * NS_PER_MS)

enum {
    ARGUMENTS_LIMIT = 32 << 10,
    STAT_PARENT = 4, /* fields of /proc/PID/stat, as proc(5) numbers them */
    STAT_START = 22,
};

/* A process that writes a title over its arguments fills the rest of their room with NULs. */
static void read_arguments(struct recording *recording, struct process *row)
{
    AUTO_FREE char *path = string_format("/proc/%" PRIu32 "/cmdline", row->pid);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char text[ARGUMENTS_LIMIT + 1];
    ssize_t result = file < 0 ? 0 : read(file, text, ARGUMENTS_LIMIT);
    size_t size = (size_t)MAX(result, 0), length = size;
    if (size == ARGUMENTS_LIMIT && text[size - 2])
        memset(text + size - 3, '.', 3);
    while (length && !text[length - 1])
        length--;
    if (!length)
        return;
    text[length] = '\0';
    bool last_is_empty = size == length + 2;
    if (!row->arguments)
        row->arguments = recording_intern_bytes(recording, text, length + 1 + last_is_empty);
    for (size_t i = 0; i < length; i++)
        text[i] = text[i] ?: ' ';
    row->command_line = recording_intern_string(recording, text);
}

/* The unified hierarchy's line is "0::PATH". */
static void read_cgroup(struct recording *recording, struct process *row)
{
    AUTO_FREE char *text = file_read_text("/proc/%" PRIu32 "/cgroup", row->pid);
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));)
        if (text_starts_with(line, "0::"))
            row->cgroup = recording_intern_string(recording, line + strlen("0::"));
}

static void read_program(struct recording *recording, struct process *row)
{
    AUTO_FREE char *link = string_format("/proc/%" PRIu32 "/exe", row->pid);
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof(path) - 1) > 0 && text_ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    row->program = recording_intern_string(recording, path);
}

static uint64_t stat_field(const char *stat, int number)
{
    const char *text = strrchr(stat, ')');
    for (int field = 2; text && field < number; field++)
        text = strchr(text + 1, ' ');
    return text ? strtoull(text, NULL, 10) : 0;
}

/* For a process whose birth was not reported. The kernel dates it to a clock tick. */
static void read_origin(struct tracker *tracker, struct process *row, process_id id)
{
    AUTO_FREE char *stat = file_read_text("/proc/%" PRIu32 "/stat", row->pid);
    if (!stat)
        return;
    uint32_t parent_pid = (uint32_t)stat_field(stat, STAT_PARENT);
    const struct tracked_process *parent = tracker_find_process(tracker, parent_pid);
    if (parent_pid && parent && parent->id < id)
        row->parent = parent->id;
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t born_before = (stat_field(stat, STAT_START) + 1) * tick;
    uint64_t begin = tracker->recording->info.start_time;
    bool is_command = parent_pid == (uint32_t)getpid();
    if (!is_command && (!begin || born_before + (clock_now() - begin) < clock_read(CLOCK_BOOTTIME)))
        row->flags |= PROCESS_BEGAN_EARLIER;
}

void tracker_describe_process(struct tracker *tracker, struct process_state *process)
{
    struct recording *recording = tracker->recording;
    struct process *row = &recording->processes.items[process->tracked.id];
    const struct process before = *row;
    process->undescribed = false;
    if (!process->is_watched) {
        process->is_watched = true;
        exit_watch_add(&tracker->exits, row->pid);
        if (!row->parent)
            read_origin(tracker, row, process->tracked.id);
    }
    AUTO_FREE char *name = file_read_text("/proc/%" PRIu32 "/comm", row->pid);
    if (name && strcmp(name, recording_string(recording, row->name)) == 0) {
        read_arguments(recording, row);
        read_cgroup(recording, row);
        if (!row->program)
            read_program(recording, row);
    }
    if (row->parent != before.parent || row->flags != before.flags ||
        row->command_line != before.command_line || row->arguments != before.arguments ||
        row->cgroup != before.cgroup || row->program != before.program)
        recording_touch(recording, TABLE_PROCESSES, process->tracked.id);
}

/* A title is mostly set soon after a birth, so the pause between two looks grows with the age. */
void tracker_look(struct tracker *tracker, uint64_t now)
{
    if (!tracker->live)
        return;
    map_for_each(entry, &tracker->processes) {
        struct process_state *process = entry->pointer;
        const struct process *row = &tracker->recording->processes.items[process->tracked.id];
        if (now < process->next_look || (row->flags & PROCESS_BEGAN_EARLIER))
            continue;
        tracker_describe_process(tracker, process);
        process->next_look = now + MAX(now - MIN(now, row->start_time), LEAST_LOOK_INTERVAL);
    }
    exit_watch_collect(&tracker->exits, tracker->recording);
}
