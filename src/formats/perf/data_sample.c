#include "formats/perf/data_sample.h"

/* The id lies at the same place for every event of a file, so the first event tells where. It is 0
 * in the records that perf makes up for what ran before it. */
static const struct data_event *event_of(const struct data_header *header,
                                         const struct perf_record *record)
{
    const struct data_event *first = header->events.items;
    if (header->events.count < 2)
        return first;
    struct perf_layout layout = first->layout;
    if (layout.sample_type & PERF_SAMPLE_IDENTIFIER) /* then all other fields may differ */
        layout.sample_type = PERF_SAMPLE_IDENTIFIER;
    struct perf_origin origin;
    perf_decode_origin(&layout, *record, &origin);
    const struct data_event *event = data_header_find_event(header, origin.id);
    return event || (origin.id && record->type == PERF_RECORD_SAMPLE) ? event : first;
}

bool data_record_time(const struct data_header *header, const struct perf_record *record,
                      uint64_t *time)
{
    const struct data_event *event = event_of(header, record);
    if (!event || !(event->layout.sample_type & PERF_SAMPLE_TIME) ||
        (record->type != PERF_RECORD_SAMPLE && !event->has_trailers))
        return false;
    struct perf_origin origin;
    perf_decode_origin(&event->layout, *record, &origin);
    *time = origin.time;
    return true;
}

bool data_sample_parse(const struct data_header *header, const struct perf_record *record,
                       struct data_sample *sample)
{
    const struct data_event *event = event_of(header, record);
    sample->event = event;
    sample->deferred = (struct cursor){0};
    if (!event || !perf_decode_sample(&event->layout, *record, &sample->fields))
        return false;
    if (!(event->layout.sample_type & PERF_SAMPLE_PERIOD))
        sample->fields.period = event->has_frequency ? 1 : event->period;
    return true;
}
