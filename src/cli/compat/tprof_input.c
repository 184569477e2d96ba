#include "cli/compat/tprof_input.h"

#include "base/cursor.h"
#include "base/file.h"
#include "binary/binary.h"
#include "recording/file/reader.h"
#include "recording/naming/naming.h"
#include "recording/tracker/tracker.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define INPUT_LIMIT ((size_t)4 << 30)

const struct option_spec tprof_input_options[] = {
    {"kernel", 'k', OPTION_PATH, "ELF[@ADDRESS]",
     "Name addresses from this image instead of the running kernel."},
    {0},
};

/* The bytes have been taken from standard input, which may be a pipe, so they are put back. */
static struct error *open_recording(struct invocation *invocation, const struct buffer *input,
                                    struct opened_subject *opened)
{
    AUTO_CLOSE int copy = memfd_create("input", MFD_CLOEXEC);
    if (copy < 0)
        return error_errno(errno, "cannot hold standard input");
    TRY(file_write_all(copy, "a copy of standard input", input->bytes, input->size));
    if (lseek(copy, 0, SEEK_SET) < 0 || dup2(copy, STDIN_FILENO) < 0)
        return error_errno(errno, "cannot hold standard input");
    return viewing_open(invocation, (char *[]){"-"}, 1, opened);
}

static struct error *map_code(struct tracker *tracker, struct tracked_process *process,
                              const struct subject *subject, const char *kernel)
{
    struct recording_info *info = &subject->recording->info;
    if (!kernel) {
        tracker_scan_kernel(tracker, 0);
        return NULL;
    }
    struct image image;
    TRY(binaries_open_image(subject->binaries, kernel, &image));
    const struct binary_info *binary = binary_info(image.binary);
    info->isa = binary->isa;
    info->word_size = binary->word_size;
    info->big_endian = binary->big_endian;
    return tracker_map_image(tracker, process, binary->path, image.bias, 0);
}

static struct error *read_record_size(struct recording_info *info, size_t input_size)
{
    const char *given = getenv("SIZEOF_PTR");
    if (given && *given && strcmp(given, "4") != 0 && strcmp(given, "8") != 0)
        return error_usage("SIZEOF_PTR must be 4 or 8");
    if (given && *given)
        info->word_size = (uint8_t)(*given - '0');
    if (input_size % info->word_size)
        return error_remedy(
            error_create("standard input is not made of program counters of %d bytes",
                         info->word_size),
            "give what tprof wrote, and its size of a pointer in SIZEOF_PTR");
    return NULL;
}

static struct error *add_samples(struct tracker *tracker, const struct subject *subject,
                                 const struct buffer *input, const char *kernel)
{
    struct recording *recording = subject->recording;
    const struct tracked_thread *thread = tracker_thread(tracker, 0, 0, 0);
    TRY(map_code(tracker, thread->process, subject, kernel));
    TRY(read_record_size(&recording->info, input->size));
    AUTO(map_deinit) struct map counts = {0};
    struct cursor cursor = cursor_over(input->bytes, input->size);
    cursor.big_endian = recording->info.big_endian;
    while (cursor_remaining(&cursor))
        map_at(&counts, cursor_number(&cursor, recording->info.word_size))->value++;
    map_for_each(entry, &counts) {
        location_id location = tracker_locate(tracker, thread->process, entry->key, LOCATION_EXACT);
        recording_add_sample(
            recording, &(struct sample){.weight = entry->value,
                                        .count = entry->value,
                                        .thread = thread->id,
                                        .stack = recording_intern_stack(recording, 0, location),
                                        .end = STACK_AS_IMPORTED});
    }
    naming_add_spans(recording, subject->binaries, subject->progress);
    return NULL;
}

static struct error *open_counters(struct invocation *invocation, const struct buffer *input,
                                   struct opened_subject *opened)
{
    struct recording *recording = recording_create();
    opened->binaries_options.progress = invocation->progress;
    opened->subject = (struct subject){.name = "standard input",
                                       .recording = recording,
                                       .filter = &opened->filter,
                                       .binaries = binaries_create(&opened->binaries_options),
                                       .sources = &opened->sources,
                                       .progress = invocation->progress};
    recording->info.isa = arch_of_host()->isa;
    recording->info.word_size = sizeof(uintptr_t);
    recording->info.flags = RECORDING_IMPORTED | RECORDING_NO_TIMES | RECORDING_NAMED;
    recording->info.engine = recording_intern_string(recording, "tprof");
    recording->finished = true;
    recording_add_event(recording, "samples", "events", 0, 0);
    struct tracker *tracker = tracker_create(recording, opened->subject.binaries, false);
    struct error *error =
        add_samples(tracker, &opened->subject, input, option_text(invocation, "kernel", NULL));
    tracker_destroy(tracker);
    return error;
}

struct error *tprof_input_open(struct invocation *invocation, struct opened_subject *opened)
{
    if (invocation->operand_count || isatty(STDIN_FILENO))
        return error_usage("%s reads standard input, as in: %s <tprof.out",
                           invocation->command->name, invocation->command->name);
    AUTO(buffer_deinit) struct buffer input = {0};
    TRY(file_read_descriptor(STDIN_FILENO, "standard input", INPUT_LIMIT, &input));
    if (reader_recognises(input.bytes, input.size))
        return open_recording(invocation, &input, opened);
    return open_counters(invocation, &input, opened);
}
