#include "cli/viewing.h"
#include "recording/model/lookup.h"
#include "view/text/annotation.h"
#include "view/text/heading.h"

enum {
    DEFAULT_FUNCTIONS = 5
};

static const struct option_spec options[] = {
    {"function", 0, OPTION_TEXT, "NAME",
     "This function, whole, or those that it was inlined into. Repeatable."},
    {"limit", 0, OPTION_NUMBER, "N", "How many of the hottest functions. Default 5.", 1},
    {"source", 0, OPTION_FLAG, NULL, "Only source lines, in their own order."},
    {0},
};

static struct error *find_named(struct annotator *annotator, const struct subject *subject,
                                const char *name, u32_vector *functions)
{
    struct recording *recording = subject->recording;
    AUTO(map_deinit) struct map matches = {0};
    for (function_id id = 1; id < recording->functions.count; id++)
        if (lookup_function_is(recording, &recording->functions.items[id], name))
            map_at(&matches, lookup_canonical(recording, id));
    size_t before = functions->count;
    map_for_each(match, &matches)
        annotator_rank(annotator, (function_id)match->key, functions);
    if (functions->count > before)
        return NULL;
    return error_remedy(error_create("%s has no %s in a function named %s", subject->name,
                                     recording_unit(recording), name),
                        "`footfall report` lists the names");
}

static struct error *choose_functions(const struct invocation *invocation,
                                      const struct subject *subject, struct annotator *annotator,
                                      u32_vector *functions)
{
    const struct heat *heat = annotator_heat(annotator);
    if (heat->total && !heat->points.count && !heat->lines.count)
        return error_remedy(error_create("%s has names but no addresses or lines", subject->name),
                            "annotate a recording of footfall's or of perf's");
    TRY(annotator_check_patterns(annotator));
    AUTO(vector_deinit) string_vector names = {0};
    option_all(invocation, "function", &names);
    vector_for_each(name, &names)
        TRY(find_named(annotator, subject, *name, functions));
    if (!names.count)
        annotator_rank(annotator, 0, functions);
    functions->count =
        MIN(functions->count,
            option_number(invocation, "limit", names.count ? SIZE_MAX : DEFAULT_FUNCTIONS));
    return NULL;
}

static struct error *show_annotations(struct invocation *invocation, const struct subject *subject,
                                      const struct output *output)
{
    struct annotator *annotator;
    TRY(annotator_create(subject, &annotator));
    AUTO(vector_deinit) u32_vector functions = {0};
    struct error *error = choose_functions(invocation, subject, annotator, &functions);
    struct annotation_layout layout = {.source_only = option_given(invocation, "source"),
                                       .fold = !option_given(invocation, "function")};
    if (!error)
        heading_print(output, subject, annotator_heat(annotator)->total);
    for (size_t i = 0; !error && i < functions.count; i++) {
        AUTO(annotation_deinit) struct annotation annotation;
        annotator_annotate(annotator, functions.items[i], &annotation);
        if (annotation.count || !layout.fold)
            annotation_print(output, subject->recording, annotator_heat(annotator), &annotation,
                             layout);
    }
    annotator_destroy(annotator);
    return error;
}

static struct error *run_annotate(struct invocation *invocation)
{
    return viewing_run(invocation, show_annotations);
}

static const struct command annotate_command = {
    .name = "annotate",
    .section = SECTION_VIEW,
    .summary = "Disassembly and source, with samples or exact counts",
    .usage = "[OPTION...] [FILE...]",
    .description =
        "Shows the hottest functions an instruction at a time, under their source lines. "
        "For a trace, each conditional branch has the share of its runs that took it.",
    .groups = {{"Options", options}, FILTER_OPTIONS, SOURCE_OPTIONS},
    .examples = {{"footfall annotate", "The five hottest functions."},
                 {"footfall annotate --function parse --source", "One function's source lines."},
                 {"footfall annotate --source-map /build=$HOME/src", "Sources that have moved."}},
    .shows_caveats = true,
    .run = run_annotate,
};
REGISTRY_ADD(command, annotate_command);
