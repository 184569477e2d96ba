#include "formats/perf/data_tasks.h"

#include "base/text.h"
#include "binary/kernel/kernel.h"
#include "recording/naming/module_binary.h"
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

enum {
    BUILD_ID_SIZE = 20,
    MISC_MAPPING_HAS_BUILD_ID = 1 << 14
};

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

static void read_mapping(struct data_tasks *tasks, struct data_record record, uint64_t time)
{
    struct cursor *body = &record.body;
    uint32_t pid = cursor_u32(body);
    uint32_t tid = cursor_u32(body);
    struct mapped_file file = {.start = cursor_u64(body)};
    if (__builtin_add_overflow(file.start, cursor_u64(body), &file.end))
        file.end = UINT64_MAX;
    file.file_offset = cursor_u64(body);
    bool is_code = !(record.misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record.type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_split(body, 4 + BUILD_ID_SIZE);
        if (record.misc & MISC_MAPPING_HAS_BUILD_ID) {
            uint8_t size = cursor_u8(&identity);
            cursor_bytes(&identity, 3);
            file.build_id_size = MIN(size, BUILD_ID_SIZE);
            file.build_id = cursor_bytes(&identity, file.build_id_size);
        } else {
            cursor_u64(&identity); /* the device */
            file.inode = cursor_u64(&identity);
        }
        cursor_u64(body); /* protection and flags */
    }
    file.path = cursor_string(body);
    if (body->failed || !is_code || file.start == file.end)
        return;
    find_build_id(tasks, file.path, &file);
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        map_kernel(tasks, &file, time);
    else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
        tracker_map(tasks->tracker, data_tasks_thread(tasks, pid, tid, time)->process, &file, time);
}

static void read_name(struct data_tasks *tasks, struct data_record record, uint64_t time)
{
    uint32_t pid = cursor_u32(&record.body);
    uint32_t tid = cursor_u32(&record.body);
    const char *name = cursor_string(&record.body);
    if (record.body.failed)
        return;
    if (record.misc & PERF_RECORD_MISC_COMM_EXEC) {
        map_remove(&tasks->exited, pid);
        tracker_exec(tasks->tracker, pid, name, time);
    } else {
        tracker_rename(tasks->tracker, data_tasks_thread(tasks, pid, tid, time), name);
    }
}

static void read_birth_or_death(struct data_tasks *tasks, struct data_record record, uint64_t time)
{
    uint32_t pid = cursor_u32(&record.body);
    uint32_t parent_pid = cursor_u32(&record.body);
    uint32_t tid = cursor_u32(&record.body);
    uint32_t parent_tid = cursor_u32(&record.body);
    struct tracked_thread *known = tracker_find_thread(tasks->tracker, tid);
    if (record.body.failed)
        return;
    if (record.type == PERF_RECORD_EXIT) {
        if (known)
            tasks->header->recording->threads.items[known->id].end_time = time;
        map_at(&tasks->exited, tid);
        return;
    }
    if (map_remove(&tasks->exited, tid) && known)
        tracker_exit(tasks->tracker, known,
                     tasks->header->recording->threads.items[known->id].end_time);
    if (record.misc & PERF_RECORD_MISC_FORK_EXEC) /* it ran before perf, and has its own mappings */
        data_tasks_thread(tasks, pid, tid, time);
    else
        tracker_clone(tasks->tracker, parent_pid, parent_tid, pid, tid, time);
}

bool data_tasks_update(struct data_tasks *tasks, struct data_record record, uint64_t time)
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
