#include "fleet/pyroscope.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/pprof/builder.h"
#include <ctype.h>
#include <string.h>
#include <sys/random.h>

/* The server allows 30 labels, and adds several of its own to footfall's six. */
enum {
    USER_LABEL_LIMIT = 16,
    LABEL_NAME_LIMIT = 1024,
    LABEL_VALUE_LIMIT = 2048
};

struct request_encoder {
    struct recording *recording;
    const struct pyroscope_options *options;
    struct pprof_builder *builder;
    u64_vector series; /* by process_id: a hash of its labels */

    /* The request that is being filled, if json.output is set. */
    struct json_writer json;
    char *text;
    size_t text_size;
    size_t request_size;
    uint64_t request_samples;
};

static size_t key_length(const char *label)
{
    return strcspn(label, "=");
}

/* People write `service`; the server wants `service_name`. */
static char *key_of(const char *label)
{
    return text_starts_with(label, "service=") ? string_copy("service_name")
                                               : memory_copy(label, key_length(label));
}

static bool is_among(const string_vector *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *other = key_of(labels->items[i]);
        if (strcmp(key, other) == 0)
            return true;
    }
    return false;
}

static struct error *check_label(const char *label, const char *key)
{
    const char *value = label + key_length(label);
    if (!*value || !value[1] || !*key)
        return error_usage("--label %s: expected KEY=VALUE", label);
    for (const char *next = key; *next; next++)
        if (*next != '_' && !(isascii(*next) && (next == key ? isalpha(*next) : isalnum(*next))))
            return error_usage(
                "--label %s: a key is letters, digits and _, and begins with no digit", label);
    if (text_starts_with(key, "__") || strcmp(key, "state") == 0)
        return error_usage("--label %s: that key is reserved", label);
    if (strlen(key) > LABEL_NAME_LIMIT || strlen(value + 1) > LABEL_VALUE_LIMIT)
        return error_usage("--label %s: a key has at most %d bytes, and a value %d", key,
                           LABEL_NAME_LIMIT, LABEL_VALUE_LIMIT);
    return NULL;
}

struct error *pyroscope_check_labels(const string_vector *labels)
{
    if (labels->count > USER_LABEL_LIMIT)
        return error_usage("give at most %d labels", USER_LABEL_LIMIT);
    for (size_t i = 0; i < labels->count; i++) {
        AUTO_FREE char *key = key_of(labels->items[i]);
        TRY(check_label(labels->items[i], key));
        if (is_among(labels, i, key))
            return error_usage("--label %s is given twice", key);
    }
    return NULL;
}

static void put_label(struct json_writer *json, const char *key, const char *value)
{
    AUTO(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, value);
    while (visible.size > LABEL_VALUE_LIMIT)
        while ((visible.bytes[--visible.size] & 0xc0) == 0x80) /* by whole characters */
            continue;
    json_begin_object(json, NULL);
    json_put_string(json, "name", key);
    json_put_string(json, "value", buffer_string(&visible));
    json_end_object(json);
}

/* The innermost systemd service in a cgroup's path, without its suffix; or NULL. */
static char *service_of_cgroup(const char *cgroup)
{
    AUTO_FREE char *path = string_copy(cgroup);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
        if (text_ends_with(slash, ".service") && !text_starts_with(slash, "/user@") &&
            slash[1] != '.')
            return memory_copy(slash + 1, strlen(slash + 1) - strlen(".service"));
    return NULL;
}

static char *metric_name(const struct recording *recording)
{
    AUTO_FREE char *type =
        pprof_type_name(recording_string(recording, recording->events.items[0].name));
    if (recording->info.mode == MODE_WALL)
        return string_copy("wall");
    bool is_cpu = strcmp(type, "cpu") == 0 || strstr(type, "cycles");
    return is_cpu ? string_copy("process_cpu") : string_format("perf_%s", type);
}

/* A process that ended before it could be read was in its parent's. */
static const char *cgroup_of(const struct recording *recording, const struct process *process)
{
    while (!process->cgroup && process->parent)
        process = &recording->processes.items[process->parent];
    return recording_string(recording, process->cgroup);
}

static void put_labels(const struct request_encoder *encoder, struct json_writer *json,
                       const struct process *process)
{
    const struct recording *recording = encoder->recording;
    const string_vector *given = encoder->options->labels;
    const char *name = process->name ? recording_string(recording, process->name) : "unknown";
    const char *cgroup = cgroup_of(recording, process);
    AUTO_FREE char *unit = service_of_cgroup(cgroup);
    AUTO_FREE char *metric = metric_name(recording);
    const char *service = encoder->options->service ? encoder->options->service : unit;
    const char *const own[][2] = {
        {"__name__", metric},
        {"service_name", service && *service ? service : name},
        {"host", recording_string(recording, recording->info.host)},
        {"process", name},
        {"cgroup", cgroup},
    };
    json_begin_array(json, "labels");
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (*own[i][1] && !is_among(given, given->count, own[i][0]))
            put_label(json, own[i][0], own[i][1]);
    vector_for_each(label, given) {
        AUTO_FREE char *key = key_of(*label);
        put_label(json, key, *label + key_length(*label) + 1);
    }
    json_end_array(json);
}

static struct json_writer write_to_memory(char **text, size_t *size)
{
    struct json_writer json = {.output = open_memstream(text, size)};
    if (!json.output)
        memory_exhausted();
    json_begin_object(&json, NULL);
    return json;
}

/* Processes are one series if the server sees the same labels, as when --label replaces those that
 * would tell them apart. */
static void find_series(struct request_encoder *encoder)
{
    vector_for_each(process, &encoder->recording->processes) {
        AUTO_FREE char *text = NULL;
        size_t size;
        struct json_writer json = write_to_memory(&text, &size);
        put_labels(encoder, &json, process);
        if (fclose(json.output) != 0)
            memory_exhausted();
        vector_push(&encoder->series, hash_bytes(text, size));
    }
}

/* A random UUID. It is part of the body, so a request that is sent again keeps it. */
static char *new_profile_id(void)
{
    uint16_t words[8] = {0};
    if (getrandom(words, sizeof(words), 0) != sizeof(words))
        return NULL;
    return string_format("%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0], words[1], words[2],
                         words[3] & 0xfffU, (words[4] & 0x3fffU) | 0x8000U, words[5], words[6],
                         words[7]);
}

static void end_profile(struct request_encoder *encoder, process_id process, uint64_t date)
{
    struct json_writer *json = &encoder->json;
    if (!json->output) {
        *json = write_to_memory(&encoder->text, &encoder->text_size);
        json_begin_array(json, "series");
    }
    encoder->request_size += pprof_builder_size(encoder->builder);
    AUTO(buffer_deinit) struct buffer gzipped = {0};
    pprof_builder_finish(encoder->builder, date, &gzipped);
    AUTO(buffer_deinit) struct buffer encoded = {0};
    base64_append(&encoded, gzipped.bytes, gzipped.size);
    AUTO_FREE char *id = new_profile_id();
    json_begin_object(json, NULL);
    put_labels(encoder, json, &encoder->recording->processes.items[process]);
    json_begin_array(json, "samples");
    json_begin_object(json, NULL);
    json_put_string(json, "rawProfile", buffer_string(&encoded));
    json_put_string(json, "ID", id);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void end_request(struct request_encoder *encoder)
{
    json_end_array(&encoder->json);
    json_end_object(&encoder->json);
    if (fclose(TAKE(encoder->json.output)) != 0)
        memory_exhausted();
    AUTO(buffer_deinit)
    struct buffer body = {(uint8_t *)TAKE(encoder->text), encoder->text_size, encoder->text_size};
    encoder->options->send(encoder->options->context, &body, encoder->request_samples);
    encoder->request_size = 0;
    encoder->request_samples = 0;
}

static process_id process_of(const struct request_encoder *encoder,
                             const struct profile_entry *entry)
{
    return encoder->recording->threads.items[entry->thread].process;
}

static uint64_t series_of(const struct request_encoder *encoder, const struct profile_entry *entry)
{
    return encoder->series.items[process_of(encoder, entry)];
}

static int compare_entries(const void *left_entry, const void *right_entry, void *encoder)
{
    const struct profile_entry *left = left_entry;
    const struct profile_entry *right = right_entry;
    int order = COMPARE(series_of(encoder, left), series_of(encoder, right));
    return order ? order
                 : COMPARE(map_key(left->stack, left->state), map_key(right->stack, right->state));
}

/* Sorts the entries by series, and adds together those that differ only in their thread. */
static void group_entries(struct request_encoder *encoder, struct profile *profile)
{
    struct profile_entry *entries = profile->entries.items;
    qsort_r(entries, profile->entries.count, sizeof(*entries), compare_entries, encoder);
    struct profile_entry *last = entries;
    for (size_t i = 1; i < profile->entries.count; i++) {
        if (compare_entries(last, &entries[i], encoder) != 0) {
            *++last = entries[i];
        } else {
            last->count += entries[i].count;
            last->weight += entries[i].weight;
        }
    }
    profile->entries.count = (size_t)(last - entries) + 1;
}

struct error *pyroscope_encode(struct recording *recording, const struct pyroscope_options *options)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(recording, &(struct filter){0}, DETAIL_ADDRESSES, NULL, &profile));
    if (!profile.entries.count)
        return NULL;
    struct request_encoder encoder = {
        .recording = recording,
        .options = options,
        .builder = pprof_builder_create(
            &profile, (struct pprof_options){.depth_limit = PYROSCOPE_DEPTH_LIMIT}),
    };
    find_series(&encoder);
    group_entries(&encoder, &profile);
    uint64_t first_date = MAX(recording->info.start_date, *options->next_date), date = first_date;
    size_t in_profile = 0;
    vector_for_each(entry, &profile.entries) {
        pprof_builder_add(encoder.builder, entry);
        encoder.request_samples += entry->count;
        bool ends_request =
            entry == vector_last(&profile.entries) ||
            encoder.request_size + pprof_builder_size(encoder.builder) >= PYROSCOPE_REQUEST_SIZE;
        bool ends_series = entry == vector_last(&profile.entries) ||
                           series_of(&encoder, entry) != series_of(&encoder, entry + 1);
        if (ends_request || ends_series || ++in_profile == PYROSCOPE_SAMPLE_LIMIT) {
            end_profile(&encoder, process_of(&encoder, entry), date);
            *options->next_date = MAX(*options->next_date, date + NS_PER_MS);
            date = ends_series ? first_date : date + NS_PER_MS;
            in_profile = 0;
        }
        if (ends_request)
            end_request(&encoder);
    }
    pprof_builder_destroy(encoder.builder);
    vector_deinit(&encoder.series);
    return NULL;
}
