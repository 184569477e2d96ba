/* pprof's profile.proto. Its parts refer to each other and may come in any order, so each kind is
 * read in a pass of its own. */
#include "base/text.h"
#include "formats/importer.h"
#include "formats/pprof/protobuf.h"
#include <string.h>

enum {
    SNIFFED_FIELDS = 64,
    HIGHEST_FIELD = 31
};

struct value_type {
    const char *name, *unit;
    bool has_negatives;
};

/* Where a sample's values give an event its count and its weight. */
struct event_columns {
    size_t count, weight;
};

struct placed_module {
    module_id module;
    uint64_t bias;
};

struct reader {
    struct recording *recording;
    struct cursor profile;
    bool damaged;
    u32_vector strings;
    VECTOR(struct value_type) types;
    VECTOR(struct event_columns) events;
    VECTOR(struct placed_module) modules;
    VECTOR(struct function) functions;
    struct map module_rows, function_rows, locations; /* by the profile's ids */
    struct map named;
    struct import_threads threads;
    u64_vector location_ids, values;
};

static void reader_deinit(struct reader *reader)
{
    void *vectors[] = {&reader->strings,   &reader->types,        &reader->events, &reader->modules,
                       &reader->functions, &reader->location_ids, &reader->values};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        vector_deinit(vectors[i]);
    map_deinit(&reader->module_rows);
    map_deinit(&reader->function_rows);
    map_deinit(&reader->locations);
    map_deinit(&reader->named);
    import_threads_deinit(&reader->threads);
}

/* There is no magic number: the first fields must all have the numbers and types of a profile's. */
static int recognise(const uint8_t *bytes, size_t size)
{
    if (!memchr(bytes, '\b', size)) /* the tag of every id, which no text holds */
        return 0;
    struct cursor profile = cursor_over(bytes, size);
    size_t messages = 0;
    struct protobuf_field field;
    for (size_t i = 0; i < SNIFFED_FIELDS && protobuf_next(&profile, &field); i++) {
        bool wants_bytes = field.number <= PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
        if (field.number > HIGHEST_FIELD ||
            (field.has_bytes != wants_bytes && field.number <= PROFILE_PERIOD))
            return 0;
        if (!wants_bytes || field.number == PROFILE_STRING)
            continue;
        struct protobuf_flat flat = protobuf_read_flat(field.bytes);
        if (flat.failed ||
            (field.number == PROFILE_SAMPLE_TYPE && cursor_remaining(&field.bytes) > 8))
            return 0;
        messages += cursor_remaining(&field.bytes) > 0;
    }
    return messages >= (profile.failed ? 3 : 1) ? 50 : 0;
}

static string_id string_at(struct reader *reader, uint64_t index)
{
    reader->damaged |= index >= reader->strings.count;
    return index < reader->strings.count ? reader->strings.items[index] : 0;
}

static const char *text_at(struct reader *reader, uint64_t index)
{
    return recording_string(reader->recording, string_at(reader, index));
}

static struct protobuf_flat read_flat(struct reader *reader, struct cursor message)
{
    struct protobuf_flat flat = protobuf_read_flat(message);
    reader->damaged |= flat.failed;
    return flat;
}

static struct error *read_string(struct reader *reader, struct cursor bytes)
{
    size_t size = cursor_remaining(&bytes);
    vector_push(&reader->strings,
                size ? recording_intern_bytes(reader->recording, bytes.next, size) : 0);
    return NULL;
}

static struct error *read_type(struct reader *reader, struct cursor message)
{
    struct protobuf_flat type = read_flat(reader, message);
    vector_push(&reader->types, (struct value_type){text_at(reader, type.values[VALUE_TYPE_NAME]),
                                                    text_at(reader, type.values[VALUE_TYPE_UNIT])});
    return reader->types.count > IMPORT_EVENT_LIMIT ? error_create("it has too many sample types")
                                                    : NULL;
}

/* Profiles that were joined end to end are one valid message, but their ids clash. */
static struct error *define(struct map *rows, uint64_t id, uint64_t value)
{
    if (map_find(rows, id))
        return error_remedy(error_create("it uses an id twice, as when profiles are concatenated"),
                            "give the files apart, and footfall adds them up");
    map_add(rows, id)->value = value;
    return NULL;
}

/* Addresses become offsets in the file, which naming resolves if the binary turns up. */
static struct error *read_mapping(struct reader *reader, struct cursor message)
{
    struct protobuf_flat mapping = read_flat(reader, message);
    struct module module = {.path = string_at(reader, mapping.values[MAPPING_PATH]),
                            .build_id = string_at(reader, mapping.values[MAPPING_BUILD_ID])};
    struct placed_module placed = {0};
    if (text_starts_with(recording_string(reader->recording, module.path), "[kernel")) {
        module.kind = MODULE_KERNEL;
    } else if (module.path && mapping.values[MAPPING_LIMIT]) {
        module.flags = MODULE_FILE_OFFSETS;
        placed.bias = mapping.values[MAPPING_START] - mapping.values[MAPPING_OFFSET];
    }
    placed.module = module.path ? recording_intern_module(reader->recording, &module) : 0;
    vector_push(&reader->modules, placed);
    return define(&reader->module_rows, mapping.values[MAPPING_ID], reader->modules.count - 1);
}

static struct error *read_function(struct reader *reader, struct cursor message)
{
    struct protobuf_flat fields = read_flat(reader, message);
    string_id linkage_name = string_at(reader, fields.values[PPROF_FUNCTION_LINKAGE_NAME]);
    string_id name = string_at(reader, fields.values[PPROF_FUNCTION_NAME]) ?: linkage_name;
    struct function function =
        import_function(reader->recording, recording_string(reader->recording, name));
    if (linkage_name && linkage_name != function.name)
        function.linkage_name = linkage_name;
    function.file = string_at(reader, fields.values[PPROF_FUNCTION_FILE]);
    function.line = (uint32_t)fields.values[PPROF_FUNCTION_LINE];
    /* pprof goes by names, and has a row for each file that a function's lines are in. */
    function.flags |= FUNCTION_GLOBAL;
    vector_push(&reader->functions, function);
    return define(&reader->function_rows, fields.values[PPROF_FUNCTION_ID],
                  reader->functions.count - 1);
}

/* A location's lines run from the innermost inlined function outward. None if it has no names. */
static frame_id read_lines(struct reader *reader, struct cursor message, module_id module)
{
    AUTO(vector_deinit) VECTOR(struct frame) frames = {0};
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        struct protobuf_flat line = read_flat(reader, field.bytes);
        const struct map_entry *row = map_find(&reader->function_rows, line.values[LINE_FUNCTION]);
        reader->damaged |= !row && line.values[LINE_FUNCTION];
        if (!row || !reader->functions.items[row->value].name)
            continue;
        struct function function = reader->functions.items[row->value];
        function.module = module;
        vector_push(&frames, (struct frame){recording_intern_function(reader->recording, &function),
                                            function.file, (uint32_t)line.values[LINE_NUMBER]});
    }
    frame_id frame = 0;
    while (frames.count--) {
        frames.items[frames.count].inlined_into = frame;
        frame = recording_intern_frame(reader->recording, &frames.items[frames.count]);
    }
    return frame;
}

static struct error *read_location(struct reader *reader, struct cursor message)
{
    struct recording *recording = reader->recording;
    struct protobuf_flat fields = read_flat(reader, message);
    const struct map_entry *row =
        map_find(&reader->module_rows, fields.values[PPROF_LOCATION_MAPPING]);
    struct placed_module placed =
        row ? reader->modules.items[row->value] : (struct placed_module){0};
    uint64_t address = fields.values[PPROF_LOCATION_ADDRESS];
    frame_id frame = read_lines(reader, message, placed.module);
    struct location location = {placed.module, address ? LOCATION_EXACT : LOCATION_NAMED,
                                address - placed.bias};
    if (!frame)
        recording->info.flags &= ~(uint32_t)RECORDING_NAMED;
    location_id id = frame ? import_addressed(&reader->named, recording, location, frame)
                           : recording_intern_location(recording, placed.module, location.address,
                                                       LOCATION_EXACT);
    return define(&reader->locations, fields.values[PPROF_LOCATION_ID], id);
}

/* What footfall's own labels say of a sample. */
struct sample_labels {
    const char *process, *thread;
    uint32_t pid, tid;
    enum thread_state state;
};

static void read_label(struct reader *reader, struct cursor message, struct sample_labels *labels)
{
    struct protobuf_flat label = read_flat(reader, message);
    const char *key = text_at(reader, label.values[LABEL_KEY]);
    const char *text = text_at(reader, label.values[LABEL_TEXT]);
    if (strcmp(key, "process") == 0)
        labels->process = text;
    else if (strcmp(key, "thread") == 0)
        labels->thread = text;
    else if (strcmp(key, "pid") == 0)
        labels->pid = (uint32_t)label.values[LABEL_NUMBER];
    else if (strcmp(key, "tid") == 0)
        labels->tid = (uint32_t)label.values[LABEL_NUMBER];
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        if (strcmp(key, "state") == 0 && strcmp(text, thread_state_name(state)) == 0)
            labels->state = state;
}

static struct error *add_samples(struct reader *reader, struct import_stack stack,
                                 const struct sample_labels *labels)
{
    struct sample sample = {
        .thread = import_thread(&reader->threads, reader->recording, labels->pid, labels->process,
                                labels->tid, labels->thread),
        .state = labels->state,
    };
    vector_for_each(columns, &reader->events) {
        sample.count = reader->values.items[columns->count];
        sample.weight = reader->values.items[columns->weight];
        sample.count = MAX(sample.count, (uint64_t)(sample.weight > 0));
        TRY(import_sample(reader->recording, stack, sample));
        sample.event++;
    }
    return NULL;
}

static struct error *read_sample(struct reader *reader, struct cursor message)
{
    struct sample_labels labels = {.thread = "all"};
    reader->location_ids.count = reader->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATIONS)
            reader->damaged |= !protobuf_read_repeated(&field, &reader->location_ids);
        else if (field.number == PPROF_SAMPLE_VALUES)
            reader->damaged |= !protobuf_read_repeated(&field, &reader->values);
        else if (field.number == PPROF_SAMPLE_LABEL)
            read_label(reader, field.bytes, &labels);
    }
    struct import_stack stack = {0};
    for (size_t i = reader->location_ids.count; i--;) {
        location_id location =
            (location_id)map_value(&reader->locations, reader->location_ids.items[i]);
        reader->damaged |= !location;
        stack = import_stack_push(reader->recording, stack, location);
    }
    reader->damaged |= message.failed || reader->values.count != reader->types.count;
    return reader->damaged ? NULL : add_samples(reader, stack, &labels);
}

static struct error *find_negatives(struct reader *reader, struct cursor message)
{
    reader->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number == PPROF_SAMPLE_VALUES)
            protobuf_read_repeated(&field, &reader->values);
    for (size_t i = 0; i < MIN(reader->values.count, reader->types.count); i++)
        reader->types.items[i].has_negatives |= reader->values.items[i] > INT64_MAX;
    return NULL;
}

static struct error *read_each(struct reader *reader, unsigned number, const char *what,
                               struct error *(*read)(struct reader *reader, struct cursor message))
{
    struct cursor profile = reader->profile;
    for (struct protobuf_field field; protobuf_next(&profile, &field);) {
        if (field.number == number)
            TRY(read(reader, field.bytes));
        if (reader->damaged)
            return error_create("a %s is damaged, or refers to something that is missing", what);
    }
    return profile.failed ? error_create("it is cut off or damaged") : NULL;
}

static bool is_count(const struct value_type *type)
{
    return strcmp(type->unit, "count") == 0;
}

/* The one that pprof shows unless told otherwise: the one that the profile names, else the last. */
static size_t default_type(struct reader *reader)
{
    const char *wanted = "";
    struct cursor profile = reader->profile;
    for (struct protobuf_field field; protobuf_next(&profile, &field);)
        if (field.number == PROFILE_DEFAULT_TYPE)
            wanted = text_at(reader, field.value);
    size_t index = 0;
    while (index + 1 < reader->types.count && strcmp(reader->types.items[index].name, wanted) != 0)
        index++;
    return index;
}

static void add_event(struct reader *reader, struct event_columns columns)
{
    const struct value_type *type = &reader->types.items[columns.weight];
    if (type->has_negatives || reader->types.items[columns.count].has_negatives) {
        import_leave_out_negative(reader->recording, type->name);
        return;
    }
    vector_push(&reader->events, columns);
    recording_add_event(reader->recording, type->name, is_count(type) ? type->name : type->unit, 0,
                        0);
}

/* Samples and their weights are one event. Any other types, such as a heap's objects and bytes, are
 * an event each, which counts in its own unit. */
static struct error *choose_events(struct reader *reader)
{
    struct recording *recording = reader->recording;
    const struct value_type *types = reader->types.items;
    size_t count = reader->types.count;
    if (count <= 2 && is_count(types) && strcmp(types->name, "samples") == 0) {
        add_event(reader, (struct event_columns){0, count - 1});
    } else {
        recording->info.flags |= RECORDING_COUNTS_IN_UNIT;
        size_t first = default_type(reader);
        add_event(reader, (struct event_columns){first, first});
        for (size_t i = 0; i < count; i++)
            if (i != first)
                add_event(reader, (struct event_columns){i, i});
    }
    if (!reader->events.count)
        return import_refuse_difference();
    if (strcmp(types[reader->events.items[0].weight].name, "wall") == 0)
        recording->info.mode = MODE_WALL;
    return NULL;
}

static void read_facts(struct reader *reader)
{
    struct recording *recording = reader->recording;
    struct cursor profile = reader->profile;
    reader->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&profile, &field);) {
        if (field.number == PROFILE_TIME)
            recording->info.start_date = field.value;
        else if (field.number == PROFILE_DURATION)
            recording->info.end_time = field.value;
        else if (field.number == PROFILE_PERIOD && recording->events.count == 1)
            recording->events.items[0].period = field.value;
        else if (field.number == PROFILE_COMMENT)
            protobuf_read_repeated(&field, &reader->values);
        else if (field.number == PROFILE_DROP_FRAMES && *text_at(reader, field.value))
            recording_add_note(recording,
                               "the file lists frames for pprof to hide; they are shown");
    }
    for (size_t i = 0; i < MIN(reader->values.count, (size_t)SNIFFED_FIELDS); i++)
        recording_add_note(recording, "%s", text_at(reader, reader->values.items[i]));
}

static struct error *read_pprof(const struct import_request *request, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .profile = cursor_over(request->bytes, request->size)};
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    TRY(read_each(&reader, PROFILE_STRING, "string", read_string));
    TRY(read_each(&reader, PROFILE_SAMPLE_TYPE, "sample type", read_type));
    if (!reader.types.count)
        return error_create("it has no sample types");
    TRY(read_each(&reader, PROFILE_SAMPLE, "sample", find_negatives));
    TRY(choose_events(&reader));
    TRY(read_each(&reader, PROFILE_MAPPING, "mapping", read_mapping));
    TRY(read_each(&reader, PROFILE_FUNCTION, "function", read_function));
    TRY(read_each(&reader, PROFILE_LOCATION, "location", read_location));
    TRY(read_each(&reader, PROFILE_SAMPLE, "sample", read_sample));
    read_facts(&reader);
    return NULL;
}

static const struct importer pprof_importer = {
    .name = "pprof", .recognise = recognise, .read = read_pprof};
REGISTRY_ADD(importer, pprof_importer);
