/* A format that footfall reads. Each is one file or folder, with REGISTRY_ADD(importer, ...). */
#pragma once

#include "base/registry.h"
#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct import_request {
    const char *name;     /* of the file, for messages */
    const uint8_t *bytes; /* all of it: gzip is undone, and text is UTF-8 with LF line ends */
    size_t size;
    const string_vector *images; /* --image */
    struct binaries *binaries;
    struct progress *progress;
};

struct importer {
    const char *name; /* becomes info.engine */
    bool is_text;     /* tried after the binary formats, on text that has been made clean */
    /* How sure it is that the bytes are in its format: 0 for no, up to 100 for a magic number.
     * It may be shown only the first megabytes of a long stream. */
    int (*recognise)(const uint8_t *bytes, size_t size);
    /* Fills an empty recording. Unless it sets RECORDING_NAMED, names are added afterwards. The
     * caller names the file in an error. */
    struct error *(*read)(const struct import_request *request, struct recording *recording);
};

REGISTRY_DECLARE(importer);

enum {
    IMPORT_DEPTH_LIMIT = 1 << 20, /* frames of one stack */
    IMPORT_EVENT_LIMIT = 4096,
};

/* Finds threads by what a foreign file says of them. All zeroes is ready for use. */
struct import_threads {
    struct map processes, threads;
};

void import_threads_deinit(struct import_threads *threads);

/* Finds or adds a thread. Ids are 0 and names NULL where the file has none. A process goes by the
 * last name that it was given, else by its first thread. */
thread_id import_thread(struct import_threads *threads, struct recording *recording, uint32_t pid,
                        const char *process_name, uint32_t tid, const char *name);

/* A function that has only its name, which is demangled and loses its symbol version. */
struct function import_function(struct recording *recording, const char *name);

/* A location for a frame that a file gives as text. What it lacks is NULL or 0. */
location_id import_named(struct recording *recording, const char *module, const char *name,
                         const char *file, uint32_t line);

/* The same for a line that is not in the function's own file. `frame` has its file and line. */
location_id import_named_in(struct recording *recording, const char *module, const char *name,
                            const char *file, struct frame frame);

/* A location at an address that the file itself names as `frame`. `named` remembers those names.
 * Where two disagree, as after a JIT has reused memory, the later keeps only its name. */
location_id import_addressed(struct map *named, struct recording *recording,
                             struct location location, frame_id frame);

/* What the periods of a perf event are in: "nanoseconds", "cycles", "events". */
const char *import_perf_unit(const char *event);

/* Finds or adds an event. */
MUST_CHECK struct error *import_event(struct recording *recording, const char *name,
                                      const char *unit, uint16_t *event);

/* Adds an event that has one number a stack, in `unit`: "samples", "instructions", "bytes". */
void import_add_unit(struct recording *recording, const char *name, const char *unit);

/* The same for a file's only event, which has no name. */
static inline void import_set_unit(struct recording *recording, const char *unit)
{
    import_add_unit(recording, unit, unit);
}

/* A stack that another tool walked, from its root on. All zeroes is the empty one. The markers that
 * exports put at the root, such as [truncated], become flags again rather than frames. */
struct import_stack {
    stack_id id;
    uint32_t depth;
    bool cut, estimated, not_observed;
};

struct import_stack import_stack_push(struct recording *recording, struct import_stack caller,
                                      location_id location);

/* Adds nothing if the count is 0. */
MUST_CHECK struct error *import_sample(struct recording *recording, struct import_stack stack,
                                       struct sample sample);

/* For an event with negative counts: the error if it is the only one, and the note if it is not. */
MUST_CHECK struct error *import_refuse_difference(void);
void import_leave_out_negative(struct recording *recording, const char *event);

/* Adds the note "WHAT: COUNT", unless the count is 0. */
void import_note_count(struct recording *recording, uint64_t count, const char *what);

void import_sort_samples(struct recording *recording);

/* What follows every import: puts the samples in order of time, and makes the times cover them. */
MUST_CHECK struct error *import_settle(struct recording *recording);
