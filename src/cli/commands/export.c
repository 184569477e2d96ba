#include "cli/viewing.h"
#include "formats/exporter.h"

static const struct option_spec options[] = {
    {"format", 'f', OPTION_TEXT, "FORMAT",
     "folded, svg, html, pprof, speedscope, firefox, chrome, callgrind, lcov, cobertura, "
     "bolt or llvm."},
    {"output", 'o', OPTION_PATH, "OUT",
     "Default standard output. Its extension can name the format."},
    {"by-thread", 0, OPTION_FLAG, NULL, "Put the thread's name first in each stack."},
    {"no-source", 0, OPTION_FLAG, NULL, "Leave source text out of a web page."},
    {"baseline", 0, OPTION_PATH, "OLD", "Show the change since this recording (svg and html)."},
    SOURCES_OPTION,
    {"module", 0, OPTION_PATH, "PATH",
     "The binary to optimise (bolt and llvm). Default the busiest of your own."},
    {0},
};

static struct error *export_traces(struct invocation *invocation, const struct exporter *exporter,
                                   const char *path)
{
    AUTO(viewing_close_each) struct opened_subjects opened = {0};
    TRY(viewing_open_each(invocation, &opened));
    struct export_request request = {.subject = opened.subjects[0],
                                     .traces = opened.subjects,
                                     .trace_count = opened.count,
                                     .module = option_text(invocation, "module", NULL)};
    return exporter_run(exporter, request, path);
}

static struct error *run_export(struct invocation *invocation)
{
    const char *path = option_text(invocation, "output", NULL);
    const struct exporter *exporter;
    TRY(exporter_find(option_text(invocation, "format", NULL), path, &exporter));
    if (option_given(invocation, "module") && !exporter->takes_module)
        return error_usage("--module is for the formats bolt and llvm: %s shows every binary",
                           exporter->name);
    if (option_given(invocation, "sources") && (!exporter->merges_traces || exporter->takes_module))
        return error_usage("--sources is for coverage, which only lcov and cobertura hold");
    if (exporter->merges_traces && !option_given(invocation, "baseline"))
        return export_traces(invocation, exporter, path);
    AUTO(viewing_close)
    struct opened_subject opened = {.functions_only = exporter->functions_only,
                                    .shows_weights = exporter->shows_weights};
    TRY(viewing_open(invocation, invocation->operands, invocation->operand_count, &opened));
    viewing_tell_caveats(&opened.subject);
    struct export_request request = {.subject = &opened.subject,
                                     .by_thread = option_given(invocation, "by-thread"),
                                     .no_source = option_given(invocation, "no-source")};
    AUTO(viewing_close) struct opened_subject baseline = {0};
    char *old = (char *)option_text(invocation, "baseline", NULL);
    if (old) {
        TRY(viewing_open(invocation, &old, 1, &baseline));
        request.baseline = &baseline.subject;
    }
    return exporter_run(exporter, request, path);
}

static const struct command export_command = {
    .name = "export",
    .section = SECTION_VIEW,
    .summary = "Write a flame graph, a web page or another tool's format",
    .usage = "[-f FORMAT] [-o OUT] [OPTION...] [FILE...]",
    .groups = {{"Options", options}, FILTER_OPTIONS, SOURCE_OPTIONS},
    .examples = {{"footfall export -o flame.svg", "A flame graph with zoom and search."},
                 {"footfall export -o report.html", "One page to attach to a bug report."},
                 {"footfall export -f folded --by-thread", "Folded stacks, on standard output."},
                 {"footfall export -f bolt -o program.fdata",
                  "A profile for llvm-bolt, from a trace."}},
    .run = run_export,
};
REGISTRY_ADD(command, export_command);
