#include "capture/perf/event_name.h"

#include "base/file.h"
#include "base/library.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices"

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

static bool choose(struct perf_event_attr *attributes, uint32_t type, uint64_t config)
{
    attributes->type = type;
    attributes->config = config;
    return true;
}

static bool find_generic(const char *name, struct perf_event_attr *attributes)
{
    for (size_t i = 0; i < COUNT_OF(generic_events); i++)
        if (!strcmp(name, generic_events[i].name))
            return choose(attributes, generic_events[i].type, generic_events[i].config);
    return false;
}

/* Such as L1-dcache-load-misses. Each list is in the order of the kernel's numbers. */
static bool find_cache(const char *name, struct perf_event_attr *attributes)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const uses[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    for (uint64_t cache = 0; cache < COUNT_OF(caches); cache++) {
        for (uint64_t use = 0; use < 2 * COUNT_OF(uses); use++) {
            char candidate[64];
            snprintf(candidate, sizeof(candidate), "%s-%s", caches[cache], uses[use / 2][use % 2]);
            if (!strcmp(name, candidate))
                return choose(attributes, PERF_TYPE_HW_CACHE, cache | use / 2 << 8 | use % 2 << 16);
        }
    }
    return false;
}

static bool find_raw(const char *name, struct perf_event_attr *attributes)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    return digits && digits <= 16 && !name[1 + digits] &&
           choose(attributes, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16));
}

static bool find_in_libpfm(const char *name, struct perf_event_attr *attributes)
{
    enum {
        KERNEL_AND_USER = 1 | 8,
        OS_PERF_EVENT = 1
    };
    int (*initialize)(void) = NULL;
    int (*encode)(const char *name, int levels, int system, void *request) = NULL;
    void (*terminate)(void) = NULL;
    const struct library_symbol symbols[] = {{"pfm_initialize", &initialize},
                                             {"pfm_get_os_event_encoding", &encode},
                                             {"pfm_terminate", &terminate}};
    if (error_discard(library_load("libpfm.so.4", "libpfm4", symbols, COUNT_OF(symbols))) ||
        initialize())
        return false;
    struct perf_event_attr found = {.size = sizeof(found)};
    struct { /* pfm_perf_encode_arg_t */
        struct perf_event_attr *attributes;
        char **full_name;
        size_t size;
        int index, cpu, flags, padding;
    } request = {&found, NULL, sizeof(request)};
    bool known = !encode(name, KERNEL_AND_USER, OS_PERF_EVENT, &request);
    terminate();
    attributes->config1 = found.config1;
    attributes->config2 = found.config2;
    return known && choose(attributes, found.type, found.config);
}

static struct error *find_tracepoint(const char *name, struct perf_event_attr *attributes)
{
    static const char *const roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    int subsystem = (int)strcspn(name, ":");
    bool refused = false;
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        AUTO_FREE char *id =
            file_read_text("%s/events/%.*s/%s/id", roots[i], subsystem, name, name + subsystem + 1);
        if (id && choose(attributes, PERF_TYPE_TRACEPOINT, strtoull(id, NULL, 10)))
            return NULL;
        refused |= errno == EACCES;
        AUTO_FREE char *events = string_format("%s/events", roots[i]);
        if (!access(events, X_OK))
            return error_remedy(error_create("there is no tracepoint %s", name), "they are in %s",
                                events);
    }
    if (refused)
        return error_remedy(error_errno(EACCES, "cannot look up the tracepoint %s", name),
                            "run footfall as root");
    return error_remedy(
        error_create("cannot look up the tracepoint %s: tracefs is not mounted", name),
        "run `sudo mount -t tracefs tracefs /sys/kernel/tracing`");
}

/* Spreads a value over the bits that a format such as "config:0-7,32-35" names. */
static bool place_bits(char *format, uint64_t value, struct perf_event_attr *attributes)
{
    const char *word = strsep(&format, ":");
    __u64 *field = !strcmp(word, "config")    ? &attributes->config
                   : !strcmp(word, "config1") ? &attributes->config1
                   : !strcmp(word, "config2") ? &attributes->config2
                                              : NULL;
    for (char *range = NULL; field && (range = strsep(&format, ","));) {
        unsigned long first = strtoul(range, &range, 10);
        unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
        for (unsigned long bit = first; bit <= last && bit < 64; bit++, value >>= 1)
            *field |= (value & 1) << bit;
    }
    return field && !value;
}

static struct error *apply_term(const char *unit, char *term, struct perf_event_attr *attributes)
{
    const char *key = strsep(&term, "=");
    char *end = NULL;
    uint64_t value = term ? strtoull(term, &end, 0) : 1;
    AUTO_FREE char *format = text_starts_with(key, "config")
                                 ? string_format("%s:0-63", key)
                                 : file_read_text(DEVICES "/%s/format/%s", unit, key);
    if (!format || (term && (end == term || *end)) || !place_bits(format, value, attributes))
        return error_remedy(
            error_create("%s has no event or term %s that takes this value", unit, key),
            "see " DEVICES "/%s", unit);
    return NULL;
}

/* UNIT/NAME/ or UNIT/TERM=VALUE,.../, without the last slash. */
static struct error *find_in_unit(char *name, struct perf_event_attr *attributes)
{
    const char *unit = strsep(&name, "/");
    AUTO_FREE char *type = file_read_text(DEVICES "/%s/type", unit);
    if (!type || !name)
        return error_remedy(error_create("this machine has no event source %s", unit),
                            "they are in " DEVICES);
    choose(attributes, (uint32_t)strtoul(type, NULL, 10), 0);
    for (char *term = NULL; (term = strsep(&name, ","));) {
        AUTO_FREE char *meaning = file_read_text(DEVICES "/%s/events/%s", unit, term);
        char *terms = meaning ? meaning : term;
        for (char *inner = NULL; (inner = strsep(&terms, ","));)
            TRY(apply_term(unit, inner, attributes));
    }
    return NULL;
}

/* Cuts the modifiers off the name, and applies them. */
static void take_modifiers(char *name, struct perf_event_attr *attributes)
{
    char *slash = strrchr(name, '/'), *mark = slash ? slash : strrchr(name, ':');
    if (!mark || mark[1 + strspn(mark + 1, "ukp")])
        return;
    *mark++ = '\0';
    bool user = strchr(mark, 'u'), kernel = strchr(mark, 'k');
    attributes->exclude_kernel = attributes->exclude_hv = user && !kernel;
    attributes->exclude_user = kernel && !user;
    for (; *mark; mark++)
        if (*mark == 'p' && attributes->precise_ip < 3)
            attributes->precise_ip++;
}

struct error *perf_event_from_name(const char *given, struct perf_event_attr *attributes)
{
    AUTO_FREE char *name = string_copy(given);
    take_modifiers(name, attributes);
    if (strchr(given, '/'))
        return find_in_unit(name, attributes);
    if (find_generic(name, attributes) || find_cache(name, attributes) ||
        find_raw(name, attributes))
        return NULL;
    struct error *error =
        strchr(name, ':')
            ? find_tracepoint(name, attributes)
            : error_remedy(error_create("there is no event %s", name),
                           "give one event as `perf list` names it, such as page-faults");
    if (error && find_in_libpfm(name, attributes))
        error_discard(TAKE(error));
    return error;
}

static size_t length_of_name(const char *list)
{
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

static void add_name_once(string_vector *names, const char *start, size_t length)
{
    vector_for_each(name, names)
        if (strncmp(*name, start, length) == 0 && !(*name)[length])
            return;
    vector_push(names, memory_copy(start, length));
}

struct error *perf_event_names_split(const string_vector *lists, string_vector *names)
{
    vector_for_each(list, lists) {
        const char *rest = *list;
        do {
            size_t length = length_of_name(rest);
            if (!length)
                return error_usage("-e '%s' lacks the name of an event", *list);
            add_name_once(names, rest, length);
            if (names->count > PERF_EVENT_LIMIT)
                return error_usage("-e takes at most %d events", PERF_EVENT_LIMIT);
            rest += length;
        } while (*rest++);
    }
    return NULL;
}

void perf_event_names_deinit(string_vector *names)
{
    vector_for_each(name, names)
        free((char *)*name);
    vector_deinit(names);
}
