#include "analysis/latency/explanation.h"

#include "analysis/function_names.h"
#include "analysis/latency/path_contrast.h"
#include "analysis/latency/timing_reader.h"
#include "base/memory.h"

enum {
    FEWEST_CANDIDATES = 10,
    TYPICAL_LIMIT = 200,
    /* A call is not one of the slow ones if it lost this many times less time than they did. */
    SLOW_SPREAD = 20,
    /* Instructions are taken to run at worst this many times more slowly than in typical calls. */
    SLOWEST_PACE = 16,
    LOCATED_SYSTEM_CALLS = 3,
};

/* A smaller share of the extra time is not listed. */
#define LEAST_SHARE 0.001

struct group {
    timed_call_list calls;
    struct call_selection selection;
    double instructions, running_ns, suspended_ns; /* means */
};

static void group_deinit(struct group *group)
{
    vector_deinit(&group->calls);
    call_selection_deinit(&group->selection);
}

void explanation_deinit(struct explanation *explanation)
{
    vector_for_each(cause, &explanation->causes) {
        free(cause->name);
        vector_deinit(&cause->path);
    }
    vector_deinit(&explanation->causes);
}

/* Of the slowest hundredth, those that are in the same league as the ones that lost most time. */
static size_t count_slow(const struct function_latency *function)
{
    const struct timed_call *const *calls = function->calls.items;
    size_t all = function->calls.count, count = 0;
    size_t candidates = MAX(all / 100, MIN((size_t)FEWEST_CANDIDATES, (all + 2) / 4));
    uint64_t median = latency_quantile(function, 500), excess = 0, middle = 0;
    for (size_t i = 0; i < candidates; i++)
        excess += calls[i]->duration - median;
    for (uint64_t i = 0, sum = 0; i < candidates && sum * 2 < excess; sum += middle)
        middle = calls[i++]->duration - median;
    while (count < candidates && calls[count]->duration - median > middle / SLOW_SPREAD)
        count++;
    return count;
}

static double running_time(const struct timed_call *call, const struct call_facts *facts)
{
    return (double)(call->duration - facts->in_system_calls - facts->suspended);
}

/* Takes at most `limit` calls, evenly, from [first, end). */
static void fill_group(struct group *group, const struct function_latency *function, size_t first,
                       size_t end, size_t limit)
{
    size_t count = MIN(end - first, limit);
    for (size_t i = 0; i < count; i++) {
        const struct timed_call *call = function->calls.items[first + i * (end - first) / count];
        struct call_facts facts = timed_call_facts(call);
        vector_push(&group->calls, call);
        group->instructions += (double)facts.instructions / (double)count;
        group->running_ns += running_time(call, &facts) / (double)count;
        group->suspended_ns += (double)facts.suspended / (double)count;
    }
    latency_select(group->calls.items, count, &group->selection);
}

static void list_path(const struct path_contrast *contrast, uint32_t node, u32_vector *path)
{
    path->count = 0;
    for (; node; node = contrast->nodes.items[node].parent)
        vector_insert(path, 0, contrast->nodes.items[node].function);
}

static bool is_extra_call(const struct contrast_node *node)
{
    return node->total[SIDE_TYPICAL] == 0 ||
           (node->calls[SIDE_SLOW] > 0 && node->calls[SIDE_SLOW] >= 2 * node->calls[SIDE_TYPICAL]);
}

/* What a node is blamed for. */
struct blame {
    uint32_t culprit; /* itself, the outer node that takes the blame for it, or 0 */
    uint32_t busiest;
    double extra;
};

static double extra_self(const struct contrast_node *node)
{
    return node->self[SIDE_SLOW] - node->self[SIDE_TYPICAL];
}

static struct blame *blame_nodes(const struct path_contrast *contrast)
{
    const struct contrast_node *nodes = contrast->nodes.items;
    struct blame *blames = memory_allocate(contrast->nodes.count, sizeof(*blames));
    for (uint32_t i = 0; i < contrast->nodes.count; i++) {
        blames[i].culprit = blames[nodes[i].parent].culprit ?: is_extra_call(&nodes[i]) ? i : 0;
        blames[i].busiest = i;
        struct blame *blame = &blames[blames[i].culprit ?: i];
        blame->extra += extra_self(&nodes[i]);
        if (extra_self(&nodes[i]) > extra_self(&nodes[blame->busiest]))
            blame->busiest = i;
    }
    return blames;
}

static void add_functions(struct explanation *explanation, struct recording *recording,
                          const struct path_contrast *contrast, double extra_ns)
{
    AUTO_FREE struct blame *blames = blame_nodes(contrast);
    AUTO(map_deinit) struct map rows = {0}; /* function -> its cause, and its largest node */
    double all = 0;
    for (uint32_t i = 0; i < contrast->nodes.count; i++) {
        const struct contrast_node *node = &contrast->nodes.items[i];
        if (blames[i].extra <= 0)
            continue;
        struct map_entry *row = map_find(&rows, node->function);
        if (!row) {
            row = map_add(&rows, node->function);
            row->value = map_key((uint32_t)explanation->causes.count, i);
            vector_push(&explanation->causes,
                        (struct latency_cause){
                            CAUSE_FUNCTION, string_copy(function_name(recording, node->function)),
                            node->function});
        } else if (blames[i].extra > blames[(uint32_t)row->value].extra) {
            row->value = map_key((uint32_t)(row->value >> 32), i);
        }
        struct latency_cause *cause = &explanation->causes.items[row->value >> 32];
        cause->extra_instructions += blames[i].extra;
        cause->slow_calls += node->calls[SIDE_SLOW];
        cause->typical_calls += node->calls[SIDE_TYPICAL];
        all += blames[i].extra;
    }
    map_for_each(row, &rows) {
        struct latency_cause *cause = &explanation->causes.items[row->value >> 32];
        function_id busiest = contrast->nodes.items[blames[(uint32_t)row->value].busiest].function;
        cause->extra_ns = extra_ns * cause->extra_instructions / all;
        cause->busiest = busiest == cause->function ? 0 : busiest;
        list_path(contrast, contrast->nodes.items[(uint32_t)row->value].parent, &cause->path);
    }
}

struct system_call_sum {
    uint32_t number;
    double ns[SIDE_COUNT], calls[SIDE_COUNT];
    uint64_t longest;
    struct path_range place; /* of the longest in a slow call */
};

typedef VECTOR(struct system_call_sum) system_call_sums;

static struct system_call_sum *sum_of(system_call_sums *sums, struct map *places, uint32_t number)
{
    struct map_entry *place = map_at(places, number);
    if (!place->value) {
        vector_push(sums, (struct system_call_sum){number});
        place->value = sums->count;
    }
    return &sums->items[place->value - 1];
}

static struct error *sum_system_calls(const struct recording *recording,
                                      const struct group groups[SIDE_COUNT], system_call_sums *sums)
{
    struct timing_reader reader = {recording};
    AUTO(map_deinit) struct map places = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        double count = (double)groups[side].calls.count;
        vector_for_each(range, &groups[side].selection.ranges) {
            for (const struct timing *timing;
                 (timing = timing_reader_next(&reader, range->thread, range->first, range->end));) {
                if (timing->kind != TIMING_SYSTEM_CALL)
                    continue;
                struct system_call_sum *sum = sum_of(sums, &places, timing->subject);
                sum->ns[side] += (double)timing->duration / count;
                sum->calls[side] += 1 / count;
                if (side != SIDE_SLOW || timing->duration < sum->longest)
                    continue;
                sum->longest = timing->duration;
                sum->place = (struct path_range){range->thread, timing->instruction - 1,
                                                 timing->instruction};
            }
        }
    }
    return timing_reader_close(&reader);
}

static double extra_time(const struct system_call_sum *sum)
{
    return sum->ns[SIDE_SLOW] - sum->ns[SIDE_TYPICAL];
}

static int compare_sums(const void *first, const void *second)
{
    return COMPARE(extra_time(second), extra_time(first));
}

static struct error *add_system_calls(struct explanation *explanation,
                                      const struct subject *subject,
                                      const struct group groups[SIDE_COUNT],
                                      struct path_contrast *contrast)
{
    AUTO(vector_deinit) system_call_sums sums = {0};
    TRY(sum_system_calls(subject->recording, groups, &sums));
    vector_sort(&sums, compare_sums);
    for (size_t i = 0; i < sums.count && extra_time(&sums.items[i]) > 0; i++) {
        const struct system_call_sum *sum = &sums.items[i];
        uint32_t node = 0;
        if (i < LOCATED_SYSTEM_CALLS)
            TRY(path_contrast_locate(contrast, subject, sum->place, &node));
        struct latency_cause cause = {
            CAUSE_SYSTEM_CALL,
            string_copy(timing_system_call_name(subject->recording, sum->number).text),
            .extra_ns = extra_time(sum), .slow_calls = sum->calls[SIDE_SLOW],
            .typical_calls = sum->calls[SIDE_TYPICAL]};
        list_path(contrast, node, &cause.path);
        vector_push(&explanation->causes, cause);
    }
    return NULL;
}

/* The mean extra time outside system calls that the extra instructions can account for. */
static double time_of_instructions(const struct group *slow, const struct group *typical)
{
    double pace = SLOWEST_PACE * typical->running_ns / MAX(typical->instructions, 1), sum = 0;
    vector_for_each(call, &slow->calls) {
        struct call_facts facts = timed_call_facts(*call);
        sum += MAX(0, MIN(running_time(*call, &facts) - typical->running_ns,
                          ((double)facts.instructions - typical->instructions) * pace));
    }
    return sum / (double)slow->calls.count;
}

static int compare_causes(const void *first, const void *second)
{
    const struct latency_cause *a = first, *b = second;
    return a->extra_ns != b->extra_ns ? COMPARE(b->extra_ns, a->extra_ns)
                                      : COMPARE(a->function, b->function);
}

static void rank_causes(struct explanation *explanation)
{
    vector_sort(&explanation->causes, compare_causes);
    double least = MAX(1, (explanation->slow_ns - explanation->typical_ns) * LEAST_SHARE);
    for (; explanation->causes.count && vector_last(&explanation->causes)->extra_ns < least;
         explanation->causes.count--) {
        free(vector_last(&explanation->causes)->name);
        vector_deinit(&vector_last(&explanation->causes)->path);
    }
}

static struct error *compare_groups(const struct subject *subject, function_id function,
                                    const struct group groups[SIDE_COUNT],
                                    struct explanation *explanation)
{
    const struct group *slow = &groups[SIDE_SLOW], *typical = &groups[SIDE_TYPICAL];
    AUTO(path_contrast_deinit) struct path_contrast contrast = {function};
    TRY(path_contrast_add(&contrast, subject, &typical->selection, SIDE_TYPICAL));
    TRY(path_contrast_add(&contrast, subject, &slow->selection, SIDE_SLOW));
    double computing = time_of_instructions(slow, typical);
    add_functions(explanation, subject->recording, &contrast, computing);
    TRY(add_system_calls(explanation, subject, groups, &contrast));
    vector_push(
        &explanation->causes,
        (struct latency_cause){CAUSE_OFF_CPU, string_copy("[off the CPU]"),
                               .extra_ns = slow->running_ns - typical->running_ns - computing});
    vector_push(&explanation->causes,
                (struct latency_cause){CAUSE_COROUTINES, string_copy("[other coroutines]"),
                                       .extra_ns = slow->suspended_ns - typical->suspended_ns});
    rank_causes(explanation);
    return NULL;
}

struct error *explanation_compute(const struct subject *subject,
                                  const struct function_latency *function,
                                  struct explanation *explanation)
{
    size_t all = function->calls.count, slow = count_slow(function);
    if (!slow)
        return NULL;
    struct group groups[SIDE_COUNT] = {0};
    fill_group(&groups[SIDE_SLOW], function, 0, slow, slow);
    fill_group(&groups[SIDE_TYPICAL], function, MAX(slow, all / 4), all - all / 4, TYPICAL_LIMIT);
    explanation->slow_count = slow;
    explanation->typical_count = groups[SIDE_TYPICAL].calls.count;
    explanation->threshold = function->calls.items[slow - 1]->duration;
    explanation->slow_ns = (double)groups[SIDE_SLOW].selection.duration / (double)slow;
    explanation->typical_ns =
        (double)groups[SIDE_TYPICAL].selection.duration / (double)explanation->typical_count;
    struct error *error = compare_groups(subject, function->function, groups, explanation);
    group_deinit(&groups[SIDE_SLOW]);
    group_deinit(&groups[SIDE_TYPICAL]);
    return error;
}
