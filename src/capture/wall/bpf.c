#include "capture/wall/bpf.h"

#include "base/library.h"
#include "base/memory.h"
#include "unwind/perf_registers.h"
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

enum {
    WAKEUP_RING_SIZE = 32 << 20,
    READ_SIZE = 64 << 10,
};

static _Alignas(uint64_t) const uint8_t object_file[] = {
#include "src/capture/wall/bpf_object.h"
};

/* clang-format off */
#define LIBBPF_FUNCTIONS(X) \
    X(libbpf_set_print) X(bpf_object__open_mem) X(bpf_object__load) X(bpf_object__close) \
    X(bpf_object__find_program_by_name) X(bpf_object__find_map_by_name) \
    X(bpf_object__find_map_fd_by_name) X(bpf_program__set_autoload) X(bpf_program__attach) \
    X(bpf_program__attach_iter) X(bpf_link__fd) X(bpf_link__destroy) X(bpf_iter_create) \
    X(bpf_map__set_max_entries) X(bpf_map_update_elem) X(bpf_map_lookup_elem) \
    X(ring_buffer__new) X(ring_buffer__consume) X(ring_buffer__free)
/* clang-format on */

struct bpf_programs {
#define DECLARE(name) __typeof__(name) *(name);
    LIBBPF_FUNCTIONS(DECLARE)
    struct bpf_object *object;
    struct bpf_program *look;
    int settings_map, lost_map;
    struct bpf_settings settings; /* as the map has them */
    struct bpf_link *waking;
    struct ring_buffer *wakeups;
};

static struct error *load_object(struct bpf_programs *bpf, bool with_wakeups)
{
#define SYMBOL(name) {#name, &bpf->name},
    const struct library_symbol symbols[] = {LIBBPF_FUNCTIONS(SYMBOL)};
    TRY(library_load("libbpf.so.1", "libbpf1", symbols, COUNT_OF(symbols)));
    bpf->libbpf_set_print(NULL);
    if (!(bpf->object = bpf->bpf_object__open_mem(object_file, sizeof(object_file), NULL)))
        return error_errno(errno, "libbpf cannot read footfall's BPF programs");
    bpf->bpf_program__set_autoload(bpf->bpf_object__find_program_by_name(bpf->object, "waking"),
                                   with_wakeups);
    if (with_wakeups)
        bpf->bpf_map__set_max_entries(bpf->bpf_object__find_map_by_name(bpf->object, "wakeups"),
                                      WAKEUP_RING_SIZE);
    if (bpf->bpf_object__load(bpf->object))
        return error_remedy(error_errno(errno, "cannot load a BPF program"), "%s",
                            errno == EPERM ? "run footfall as root; in a container, with the "
                                             "capabilities BPF and PERFMON"
                                           : "use Linux 6.1 or later, built with BTF");
    bpf->look = bpf->bpf_object__find_program_by_name(bpf->object, "look");
    bpf->settings_map = bpf->bpf_object__find_map_fd_by_name(bpf->object, "settings");
    bpf->lost_map = bpf->bpf_object__find_map_fd_by_name(bpf->object, "lost_wakeups");
    return NULL;
}

static struct bpf_link *attach_iterator(struct bpf_programs *bpf, uint32_t pid, uint32_t tid)
{
    union bpf_iter_link_info tasks = {.task = {.tid = tid, .pid = pid}};
    LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &tasks, .link_info_len = sizeof(tasks));
    return bpf->bpf_program__attach_iter(bpf->look, &options);
}

/* Older kernels would ignore the pid, and iterate over the whole machine. Those that know the
 * option refuse to be given a thread too. */
static struct error *check_iterator(struct bpf_programs *bpf)
{
    struct bpf_link *link = attach_iterator(bpf, (uint32_t)getpid(), (uint32_t)getpid());
    if (!link && (link = bpf_programs_attach(bpf, (uint32_t)getpid()))) {
        bpf_programs_detach(bpf, link);
        return NULL;
    }
    bpf_programs_detach(bpf, link);
    return error_remedy(error_create("this kernel cannot run a BPF iterator over one process"),
                        "use Linux 6.1 or later");
}

static struct error *follow_wakeups(struct bpf_programs *bpf, wakeup_handler *handler,
                                    void *context)
{
    bpf->wakeups = bpf->ring_buffer__new(
        bpf->bpf_object__find_map_fd_by_name(bpf->object, "wakeups"), handler, context, NULL);
    if (bpf->wakeups)
        bpf->waking =
            bpf->bpf_program__attach(bpf->bpf_object__find_program_by_name(bpf->object, "waking"));
    return bpf->waking ? NULL : error_errno(errno, "cannot attach to the scheduler's wake-ups");
}

struct error *bpf_programs_load(wakeup_handler *handler, void *context,
                                struct bpf_programs **result)
{
    struct bpf_programs *bpf = MEMORY_NEW(struct bpf_programs);
    struct error *error = load_object(bpf, handler != NULL);
    if (!error)
        error = check_iterator(bpf);
    if (!error && handler)
        error = follow_wakeups(bpf, handler, context);
    if (error)
        bpf_programs_destroy(bpf);
    else
        *result = bpf;
    return error;
}

void bpf_programs_destroy(struct bpf_programs *bpf)
{
    if (bpf && bpf->object) {
        bpf->bpf_link__destroy(bpf->waking);
        bpf->ring_buffer__free(bpf->wakeups);
        bpf->bpf_object__close(bpf->object);
    }
    free(bpf);
}

struct bpf_link *bpf_programs_attach(struct bpf_programs *bpf, uint32_t pid)
{
    return attach_iterator(bpf, pid, 0);
}

struct bpf_link *bpf_programs_attach_thread(struct bpf_programs *bpf, uint32_t tid)
{
    return attach_iterator(bpf, 0, tid);
}

void bpf_programs_detach(struct bpf_programs *bpf, struct bpf_link *iterator)
{
    if (iterator)
        bpf->bpf_link__destroy(iterator);
}

bool bpf_programs_look(struct bpf_programs *bpf, struct bpf_link *iterator,
                       const struct bpf_settings *settings, struct buffer *records)
{
    if (memcmp(&bpf->settings, settings, sizeof(*settings)) != 0)
        bpf->bpf_map_update_elem(bpf->settings_map, &(uint32_t){0}, settings, BPF_ANY);
    bpf->settings = *settings;
    AUTO_CLOSE int output = bpf->bpf_iter_create(bpf->bpf_link__fd(iterator));
    ssize_t size;
    while ((size = read(output, buffer_room(records, READ_SIZE), READ_SIZE)) > 0)
        records->size += (size_t)size;
    return !size;
}

uint64_t bpf_programs_collect_wakeups(struct bpf_programs *bpf)
{
    uint64_t lost = 0;
    if (bpf->wakeups && bpf->ring_buffer__consume(bpf->wakeups) > 0)
        bpf->bpf_map_lookup_elem(bpf->lost_map, &(uint32_t){0}, &lost);
    return lost;
}

/* Where struct pt_regs keeps things, in words. */
/* clang-format off */
#if defined(__x86_64__)
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, CALL, PC, CS, FLAGS, SP };
#define IS_32_BIT(words) ((uint16_t)(words)[CS] == 0x23)
static const uint8_t perf_order[] = {AX, BX, CX, DX, SI, DI, BP, SP, PC,
                                     R8, R9, R10, R11, R12, R13, R14, R15};
static const uint8_t argument_order[2][6] = {{DI, SI, DX, R10, R8, R9}, {BX, CX, DX, SI, DI, BP}};
#else
enum { SP = 31, PC, PSTATE, FIRST_ARGUMENT, CALL };
#define IS_32_BIT(words) ((words)[PSTATE] >> 4 & 1)
static const uint8_t perf_order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
                                     18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, SP, PC};
static const uint8_t argument_order[2][6] = {{FIRST_ARGUMENT, 1, 2, 3, 4, 5},
                                             {FIRST_ARGUMENT, 1, 2, 3, 4, 5}};
#endif
/* clang-format on */

const struct arch *bpf_snapshot_registers(const struct bpf_snapshot *snapshot,
                                          struct registers *registers, struct kernel_entry *entry)
{
    const __u64 *words = snapshot->registers;
    bool is_32_bit = IS_32_BIT(words);
    uint64_t values[COUNT_OF(perf_order)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = words[perf_order[i]];
    *entry =
        (struct kernel_entry){.number = (int32_t)words[CALL], .sp = words[SP], .pc = words[PC]};
    for (size_t i = 0; i < COUNT_OF(entry->arguments); i++)
        entry->arguments[i] = words[argument_order[is_32_bit][i]];
    enum isa machine = arch_of_host()->isa;
    uint64_t abi = is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    return entry->pc ? perf_registers_convert(machine, abi, perf_registers_mask(machine), values,
                                              registers)
                     : NULL;
}
