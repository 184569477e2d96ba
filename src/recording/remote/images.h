/*
 * The ELF files of a target that footfall cannot look into for itself: firmware, a kernel, or a
 * process behind a stub or in an emulator. It knows where each is loaded, and so what is at an
 * address and where a symbol is.
 */
#pragma once

#include "binary/symbols/symbols.h"
#include "recording/remote/arm_image.h"
#include "recording/tracker/tracker.h"

enum {
    FIRST_TASK_ID = 1001 /* of threads; those of CPUs are below */
};

typedef VECTOR(struct trace_place) place_vector;

struct images {
    VECTOR(struct target_image) list; /* the user's first, then libraries as they are found */
    const struct arch *arch;          /* of the first; NULL if there is none, until it is set */
    size_t placings;                  /* goes up each time that one is placed */
    bool is_cortex_m;
    u64_vector vector_table;                     /* a Cortex-M's handlers */
    uint64_t fault_handlers[CORTEX_M_FAULT_END]; /* those of its faults, by exception number */
    size_t overlay; /* the index of the overlay that is in memory; without one, of no overlay */

    struct binaries *binaries;
    struct tracker *tracker;
    struct tracked_process *process;
};

/* Opens each ELF[@ADDRESS]. None is placed yet. `images` starts zeroed. */
MUST_CHECK struct error *images_open(struct images *images, struct binaries *binaries,
                                     const string_vector *arguments);
void images_deinit(struct images *images);

/* Adds the target's process, named after the first image, and in it the thread `tid`. */
struct tracked_thread *images_attach(struct images *images, struct recording *recording,
                                     struct tracker *tracker, uint32_t pid, uint32_t tid);

/* Places the image that `index` counts, unless it is placed. An address from the user prevails. */
MUST_CHECK struct error *images_place(struct images *images, size_t index, uint64_t bias,
                                      uint64_t time);
/* Places the rest where they were linked. With `await_loader`, not those that a loader moves. */
MUST_CHECK struct error *images_place_rest(struct images *images, bool await_loader, uint64_t time);

/* The index of the image that stands for a file that the target names: one of the user's with the
 * same base name or build id, else that file on this machine. False if there is neither. */
bool images_find_file(struct images *images, const char *path, size_t *index);

/* Whether a loader will bring more code, and so more symbols. */
bool images_expect_libraries(const struct images *images);

/* NULL if no image that is placed has code there. */
struct target_image *images_at(const struct images *images, uint64_t address);
struct trace_place images_locate(const struct images *images, uint64_t address);
/* The file's bytes at an address at run time, and how many follow. NULL if it has none. */
const uint8_t *images_code_at(const struct images *images, uint64_t address, size_t *available);
/* NULL if no symbol covers the address. Otherwise `start` is set to where it begins at run time. */
const struct symbol *images_function_at(const struct images *images, uint64_t address,
                                        uint64_t *start);
/* Whether an image has a call that ends at an address. */
bool images_follow_call(const struct images *images, enum isa isa, uint64_t address);
/* ISA_UNKNOWN outside the images, and where an ARM image does not say. */
enum isa images_isa_at(const struct images *images, uint64_t address);

/* These two need no overlay to be in memory, and give NULL if there is none. */
struct target_image *images_of_module(const struct images *images, module_id module);
const struct symbol *images_function_starting(const struct images *images,
                                              struct trace_place place);

/* Whether an address begins a Cortex-M's handler of faults. */
bool images_handle_faults(const struct images *images, uint64_t address);
/* "HardFault" and so on, or "a fault" if that handler serves several. */
const char *images_name_fault(const struct images *images, uint64_t address);

/* At run time. */
uint64_t images_entry(const struct target_image *image);
struct address_range image_code_range(const struct target_image *image);
bool image_holds(const struct target_image *image, uint64_t address);

/* Appends the run-time addresses of a function, a label or a number such as 0x8000. Tells whether
 * any image has it, even one that is not placed and so gives no address. */
bool images_find_symbol(const struct images *images, const char *name, u64_vector *addresses);
/* The same with the image of each, which for a number is none. */
bool images_find_places(const struct images *images, const char *name, place_vector *places);
/* Whether one of those is at an address, in the image that is there now. */
bool images_symbol_is_at(const struct images *images, const char *name, uint64_t address);
/* A symbol of any kind, in the first image that has it. */
bool images_find_variable(const struct images *images, const char *name, uint64_t *address);
ERROR_RESULT struct error *images_unknown_symbol(const struct images *images, const char *name);
ERROR_RESULT struct error *images_mismatch(const struct target_image *image, uint64_t address);
