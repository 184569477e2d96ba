#include "formats/perf/data_tasks.h"

#include "base/text.h"
#include "binary/kernel/kernel.h"
#include "recording/naming/module_binary.h"
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

/* perf's mapping of the kernel may begin at _text, this much or less before _stext. */
#define TEXT_SYMBOLS_APART 0x10000

void data_tasks_init(struct data_tasks *tasks, struct data_header *header,
                     struct binaries *binaries)
{
    *tasks = (struct data_tasks){header, tracker_create(header->recording, binaries, false)};
}

void data_tasks_deinit(struct data_tasks *tasks)
{
    tracker_destroy(tasks->tracker);
    map_deinit(&tasks->exited);
}

struct tracked_thread *data_tasks_thread(struct data_tasks *tasks, uint32_t pid, uint32_t tid,
                                         uint64_t time)
{
    struct tracked_thread *thread = tracker_thread(tasks->tracker, pid, tid, time);
    if (!pid && !tasks->header->recording->threads.items[thread->id].name)
        tracker_rename(tasks->tracker, thread, "swapper");
    return thread;
}

static void find_build_id(const struct data_tasks *tasks, const char *path,
                          struct mapped_file *file)
{
    struct recording *recording = tasks->header->recording;
    uint64_t id = map_value(&tasks->header->build_ids, recording_intern_string(recording, path));
    if (id && !file->build_id_size) {
        file->build_id = (const uint8_t *)recording->strings.items[id].bytes;
        file->build_id_size = recording->strings.items[id].size;
    }
}

/* For the kernel itself, the offset is the address of the symbol that ends its name. An old perf
 * maps it from 0 on. */
static void map_kernel(struct data_tasks *tasks, struct mapped_file *file, uint64_t time)
{
    if (text_starts_with(file->path, DATA_KERNEL_PATH)) {
        find_build_id(tasks, DATA_KERNEL_PATH, file);
        file->path = MODULE_PATH_KERNEL;
        if (file->file_offset > file->start && file->file_offset < file->end)
            file->start = file->file_offset;
        tasks->kernel_text = file->start;
    }
    tracker_map_kernel(tasks->tracker, file, time);
}

static void read_mapping(struct data_tasks *tasks, struct perf_record record, uint64_t time)
{
    struct perf_task task;
    struct mapped_file file;
    if (!perf_decode_mapping(record, &task, &file) || record.misc & PERF_RECORD_MISC_MMAP_DATA)
        return;
    find_build_id(tasks, file.path, &file);
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        map_kernel(tasks, &file, time);
    else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
        tracker_map(tasks->tracker, data_tasks_thread(tasks, task.pid, task.tid, time)->process,
                    &file, time);
}

static void read_name(struct data_tasks *tasks, struct perf_record record, uint64_t time)
{
    struct perf_task task;
    const char *name;
    if (!perf_decode_name(record, &task, &name))
        return;
    if (record.misc & PERF_RECORD_MISC_COMM_EXEC) {
        map_remove(&tasks->exited, task.pid);
        tracker_exec(tasks->tracker, task.pid, name, time);
    } else {
        tracker_rename(tasks->tracker, data_tasks_thread(tasks, task.pid, task.tid, time), name);
    }
}

static void read_birth_or_death(struct data_tasks *tasks, struct perf_record record, uint64_t time)
{
    struct perf_task task;
    if (!perf_decode_task(record, &task))
        return;
    struct tracked_thread *known = tracker_find_thread(tasks->tracker, task.tid);
    if (record.type == PERF_RECORD_EXIT) {
        if (known)
            tasks->header->recording->threads.items[known->id].end_time = time;
        map_at(&tasks->exited, task.tid);
        return;
    }
    if (map_remove(&tasks->exited, task.tid) && known)
        tracker_exit(tasks->tracker, known,
                     tasks->header->recording->threads.items[known->id].end_time);
    if (record.misc & PERF_RECORD_MISC_FORK_EXEC) /* it ran before perf, and has its own mappings */
        data_tasks_thread(tasks, task.pid, task.tid, time);
    else
        tracker_clone(tasks->tracker, task.parent_pid, task.parent_tid, task.pid, task.tid, time);
}

bool data_tasks_update(struct data_tasks *tasks, struct perf_record record, uint64_t time)
{
    if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
        read_mapping(tasks, record, time);
    else if (record.type == PERF_RECORD_COMM)
        read_name(tasks, record, time);
    else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT)
        read_birth_or_death(tasks, record, time);
    else
        return false;
    return true;
}

bool data_tasks_are_from_this_boot(const struct data_tasks *tasks)
{
    const struct recording *recording = tasks->header->recording;
    struct utsname system;
    return uname(&system) == 0 &&
           strcmp(system.nodename, recording_string(recording, recording->info.host)) == 0 &&
           strcmp(system.release, recording_string(recording, recording->info.kernel_release)) ==
               0 &&
           (!tasks->kernel_text ||
            kernel_text_address() - tasks->kernel_text <= TEXT_SYMBOLS_APART);
}
