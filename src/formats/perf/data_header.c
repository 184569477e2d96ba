#include "formats/perf/data_header.h"

#include "base/memory.h"
#include "base/text.h"
#include "formats/importer.h"
#include <inttypes.h>
#include <string.h>

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    SECTION_SIZE = 16,
    FEATURE_COUNT = 256,
    BUILD_ID_SIZE = 20,
    MISC_HAS_BUILD_ID_SIZE = 1 << 15,
    UPDATE_NAME = 2,
    DEFAULT_DEPTH_LIMIT = 127,
};

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};

enum attribute_bit {
    BIT_INHERIT = 1,
    BIT_EXCLUDE_KERNEL = 5,
    BIT_FREQUENCY = 10,
    BIT_SAMPLE_ID_ALL = 18
};

void data_header_deinit(struct data_header *header)
{
    vector_deinit(&header->events);
    map_deinit(&header->event_ids);
    map_deinit(&header->build_ids);
}

bool data_header_recognises(const uint8_t *bytes, size_t size)
{
    return size >= MAGIC_SIZE &&
           (!memcmp(bytes, "PERFILE2", MAGIC_SIZE) || !memcmp(bytes, "2ELIFREP", MAGIC_SIZE) ||
            !memcmp(bytes, "PERFFILE", MAGIC_SIZE));
}

struct data_event *data_header_find_event(const struct data_header *header, uint64_t id)
{
    const struct map_entry *entry = map_find(&header->event_ids, id);
    return entry ? &header->events.items[entry->value] : NULL;
}

/* An older perf has a shorter structure, and what it lacks reads as 0. */
static uint64_t field_at(struct cursor attribute, size_t offset, size_t size)
{
    cursor_bytes(&attribute, offset);
    return cursor_number(&attribute, size);
}

#define FIELD(attribute, name) \
    field_at(attribute, offsetof(struct perf_event_attr, name), \
             sizeof(((struct perf_event_attr *)0)->name))

/* Big-endian compilers fill bit fields from the top. */
static bool has_bit(struct cursor attribute, enum attribute_bit bit)
{
    uint64_t bits =
        field_at(attribute, offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
                 sizeof(uint64_t));
    return bits >> (attribute.big_endian ? 63 - bit : bit) & 1;
}

/* perf adds such an event only to hear of mappings. */
static bool is_dummy(const struct data_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY;
}

static struct error *add_event(struct data_header *header, struct cursor attribute,
                               struct cursor ids)
{
    if (cursor_remaining(&attribute) < PERF_ATTR_SIZE_VER0 || ids.failed)
        return error_create("the description of an event is cut off or damaged");
    if (header->events.count == IMPORT_EVENT_LIMIT)
        return error_create("it has more than %d events", IMPORT_EVENT_LIMIT);
    struct data_event event = {
        .type = (uint32_t)FIELD(attribute, type),
        .config = FIELD(attribute, config),
        .period = FIELD(attribute, sample_period),
        .layout = {FIELD(attribute, sample_type), FIELD(attribute, read_format),
                   FIELD(attribute, branch_sample_type), FIELD(attribute, sample_regs_user)},
        .depth_limit = (uint16_t)FIELD(attribute, sample_max_stack),
        .has_frequency = has_bit(attribute, BIT_FREQUENCY),
        .inherits = has_bit(attribute, BIT_INHERIT),
        .excludes_kernel = has_bit(attribute, BIT_EXCLUDE_KERNEL),
        .has_trailers = has_bit(attribute, BIT_SAMPLE_ID_ALL),
    };
    event.depth_limit = event.depth_limit ? event.depth_limit : DEFAULT_DEPTH_LIMIT;
    event.row = is_dummy(&event) ? 0 : header->row_count++;
    while (cursor_remaining(&ids) >= sizeof(uint64_t))
        map_at(&header->event_ids, cursor_u64(&ids))->value = header->events.count;
    vector_push(&header->events, event);
    return NULL;
}

/* Text that is padded with NULs. */
static string_id intern_padded(struct data_header *header, struct cursor text)
{
    size_t size = cursor_remaining(&text);
    return size ? recording_intern_bytes(header->recording, text.next,
                                         strnlen((const char *)text.next, size))
                : 0;
}

static string_id take_string(struct data_header *header, struct cursor *feature)
{
    return intern_padded(header, cursor_split(feature, cursor_u32(feature)));
}

static void add_build_id(struct data_header *header, struct perf_record record)
{
    cursor_u32(&record.body); /* the guest's pid */
    const uint8_t *bytes = cursor_bytes(&record.body, BUILD_ID_SIZE + 4);
    if (!bytes)
        return;
    size_t size = record.misc & MISC_HAS_BUILD_ID_SIZE ? MIN(bytes[BUILD_ID_SIZE], BUILD_ID_SIZE)
                                                       : BUILD_ID_SIZE;
    while (!(record.misc & MISC_HAS_BUILD_ID_SIZE) && size &&
           !memcmp(bytes + size - 4, "\0\0\0", 4))
        size -= 4; /* an older perf pads shorter ids */
    string_id path = intern_padded(header, record.body);
    bool in_kernel = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (in_kernel && strstr(recording_string(header->recording, path), "vmlinux"))
        path = recording_intern_string(header->recording, DATA_KERNEL_PATH);
    map_at(&header->build_ids, path)->value =
        recording_intern_bytes(header->recording, bytes, size);
}

static void read_event_names(struct data_header *header, struct cursor feature)
{
    uint32_t count = cursor_u32(&feature);
    uint32_t attribute_size = cursor_u32(&feature);
    for (uint32_t i = 0; i < count && cursor_bytes(&feature, attribute_size) && !feature.failed;
         i++) {
        uint64_t id_count = cursor_u32(&feature);
        string_id name = take_string(header, &feature);
        struct cursor ids = cursor_split(&feature, id_count * sizeof(uint64_t));
        struct data_event *event =
            id_count ? data_header_find_event(header, cursor_u64(&ids)) : NULL;
        if (!event && i < header->events.count)
            event = &header->events.items[i];
        if (event)
            event->name = name;
    }
}

static void read_command_line(struct data_header *header, struct cursor feature)
{
    AUTO(buffer_deinit) struct buffer line = {0};
    for (uint32_t left = cursor_u32(&feature); left && !feature.failed; left--)
        buffer_printf(&line, "%s%s", line.size ? " " : "",
                      recording_string(header->recording, take_string(header, &feature)));
    header->recording->info.target =
        recording_intern_string(header->recording, buffer_string(&line));
}

static void set_architecture(struct data_header *header, string_id name)
{
    static const struct {
        const char *prefix;
        enum isa isa;
    } known[] = {{"x86_64", ISA_X86_64}, {"i386", ISA_I386},       {"i586", ISA_I386},
                 {"i686", ISA_I386},     {"aarch64", ISA_AARCH64}, {"arm64", ISA_AARCH64},
                 {"arm", ISA_ARM},       {"riscv32", ISA_RISCV32}, {"riscv", ISA_RISCV64}};
    struct recording_info *info = &header->recording->info;
    for (size_t i = 0; i < COUNT_OF(known) && !info->isa; i++) {
        if (text_starts_with(recording_string(header->recording, name), known[i].prefix)) {
            info->isa = known[i].isa;
            info->word_size = arch_of_isa(known[i].isa)->word_size;
        }
    }
}

static struct error *read_feature(struct data_header *header, uint64_t number,
                                  struct cursor feature)
{
    struct recording_info *info = &header->recording->info;
    switch (number) {
    case FEATURE_BUILD_IDS:
        for (struct perf_record record; perf_record_take(&feature, &record);)
            add_build_id(header, record);
        break;
    case FEATURE_HOST:
        info->host = take_string(header, &feature);
        break;
    case FEATURE_KERNEL_RELEASE:
        info->kernel_release = take_string(header, &feature);
        break;
    case FEATURE_ARCHITECTURE:
        set_architecture(header, take_string(header, &feature));
        break;
    case FEATURE_COMMAND_LINE:
        read_command_line(header, feature);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(header, feature);
        break;
    case FEATURE_CLOCK:
        cursor_u64(&feature); /* a version and the clock */
        header->date_offset = cursor_u64(&feature);
        header->date_offset -= cursor_u64(&feature);
        header->has_date = !feature.failed;
        break;
    case FEATURE_DIRECTORY:
        return error_remedy(
            error_create("its samples are in other files, as `perf record --threads` leaves them"),
            "perf script -i FOLDER | footfall VIEW -");
    default:
        break;
    }
    return NULL;
}

/* The part of the file that an offset and a size name. It fails if that is not all there. */
static struct cursor take_section(struct cursor *table, struct cursor file)
{
    cursor_bytes(&file, cursor_u64(table));
    struct cursor section = cursor_split(&file, cursor_u64(table));
    section.failed |= file.failed || table->failed;
    return section;
}

/* After the records comes a section for each bit that is set. */
static struct error *read_features(struct data_header *header, struct cursor bits,
                                   struct cursor table, struct cursor file)
{
    for (unsigned first = 0; first < FEATURE_COUNT; first += 64) {
        for (uint64_t word = cursor_u64(&bits); word; word &= word - 1) {
            struct cursor feature = take_section(&table, file);
            if (feature.failed)
                header->recording->finished = false;
            else
                TRY(read_feature(header, first + (unsigned)__builtin_ctzll(word), feature));
        }
    }
    return NULL;
}

static struct error *read_attributes(struct data_header *header, struct cursor attributes,
                                     uint64_t size, struct cursor file)
{
    if (attributes.failed || size <= SECTION_SIZE)
        return error_create("its header is cut off or damaged");
    for (uint64_t id_bytes = 0; cursor_remaining(&attributes);) {
        struct cursor attribute = cursor_split(&attributes, size - SECTION_SIZE);
        struct cursor ids = take_section(&attributes, file);
        id_bytes += cursor_remaining(&ids);
        ids.failed |= id_bytes > cursor_remaining(&file); /* they cannot overlap */
        TRY(add_event(header, attribute, ids));
    }
    return NULL;
}

struct error *data_header_read(struct data_header *header, const uint8_t *bytes, size_t size,
                               struct cursor *records)
{
    struct cursor file = cursor_over(bytes, size);
    file.big_endian = bytes[0] == '2';
    header->recording->info.big_endian = file.big_endian;
    struct cursor fields = file;
    cursor_bytes(&fields, MAGIC_SIZE);
    uint64_t header_size = cursor_u64(&fields);
    *records = fields;
    if (header_size == PIPE_HEADER_SIZE)
        return NULL;

    fields = cursor_split(&fields, header_size - PIPE_HEADER_SIZE);
    uint64_t attribute_size = cursor_u64(&fields);
    TRY(read_attributes(header, take_section(&fields, file), attribute_size, file));
    struct cursor rest = file;
    cursor_bytes(&rest, cursor_u64(&fields));
    uint64_t records_size = cursor_u64(&fields);
    cursor_bytes(&fields, SECTION_SIZE); /* event types, which perf no longer writes */
    if (!records_size || records_size > cursor_remaining(&rest)) { /* perf sets it as it ends */
        header->recording->finished = false;
        *records = rest;
        return NULL;
    }
    *records = cursor_split(&rest, records_size);
    return read_features(header, fields, rest, file);
}

struct error *data_header_update(struct data_header *header, struct perf_record record)
{
    struct cursor body = record.body;
    if (record.type == DATA_RECORD_ATTRIBUTE) {
        uint64_t size = FIELD(body, size);
        struct cursor attribute = cursor_split(&body, size ? size : PERF_ATTR_SIZE_VER0);
        return add_event(header, attribute, body);
    }
    if (record.type == DATA_RECORD_FEATURE) {
        uint64_t number = cursor_u64(&body);
        return read_feature(header, number, body);
    }
    if (record.type == DATA_RECORD_BUILD_ID)
        add_build_id(header, record);
    if (record.type == DATA_RECORD_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
        struct data_event *event = data_header_find_event(header, cursor_u64(&body));
        if (event)
            event->name = intern_padded(header, body);
    }
    return NULL;
}

/* For a file that has lost its names, or never had them. */
static char *default_name(const struct data_event *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    if (event->type == PERF_TYPE_HARDWARE && event->config < COUNT_OF(hardware))
        return string_copy(hardware[event->config]);
    if (event->type == PERF_TYPE_SOFTWARE && event->config < COUNT_OF(software))
        return string_copy(software[event->config]);
    return string_format("event-%" PRIu32 "-0x%" PRIx64, event->type, event->config);
}

void data_header_add_events(const struct data_header *header)
{
    struct recording *recording = header->recording;
    vector_for_each(event, &header->events) {
        if (is_dummy(event))
            continue;
        AUTO_FREE char *generic = default_name(event);
        const char *name = event->name ? recording_string(recording, event->name) : generic;
        const char *unit = import_perf_unit(event->type <= PERF_TYPE_SOFTWARE ? generic : name);
        recording_add_event(recording, name, unit, event->has_frequency ? event->period : 0,
                            event->has_frequency ? 0 : event->period);
    }
}
