#include "base/memory.h"
#include "cli/outputs.h"
#include "cli/viewing.h"
#include "cli/web_browser.h"
#include "formats/exporter.h"
#include "view/tui/browser.h"
#include <string.h>

/* Beside the recording: a.rec gives a.rec.html. */
static char *default_page_path(const struct invocation *invocation)
{
    const char *path = invocation->operand_count ? invocation->operands[0] : "footfall.rec";
    return string_format("%s.html", strcmp(path, "-") == 0 ? "footfall.rec" : path);
}

static struct error *view_on_web(struct invocation *invocation, const struct subject *subject)
{
    struct export_request request = {subject, .no_source = option_given(invocation, "no-source")};
    AUTO(viewing_close) struct opened_subject baseline = {0};
    char *baseline_path = (char *)option_text(invocation, "baseline", NULL);
    if (baseline_path) {
        TRY(viewing_open(invocation, &baseline_path, 1, &baseline));
        request.baseline = &baseline.subject;
    }
    const struct exporter *exporter;
    TRY(exporter_find("html", NULL, &exporter));
    AUTO_FREE char *default_path = default_page_path(invocation);
    const char *path = option_text(invocation, "output", default_path);
    TRY(outputs_check_one(invocation, path));
    TRY(exporter_run(exporter, request, path));
    if (strcmp(path, "-") == 0)
        return NULL;

    progress_notice(invocation->progress, "wrote %s", path);
    struct error *error = web_browser_open(path);
    if (error)
        progress_notice(invocation->progress, "%s; open that file in one", error->message);
    error_discard(error);
    return NULL;
}

static const struct option_spec web_options[] = {
    {"web", 0, OPTION_FLAG, NULL, "Write the web report and open it in a browser."},
    {"output", 'o', OPTION_PATH, "OUT", "Where to write it. Default FILE.html."},
    {"baseline", 0, OPTION_PATH, "OLD", "Add a comparison with an earlier recording."},
    {"no-source", 0, OPTION_FLAG, NULL, "Leave source text out of it."},
    {0},
};

static struct error *run(struct invocation *invocation)
{
    bool web = option_given(invocation, "web");
    for (const struct option_spec *spec = web_options; !web && spec->name; spec++) {
        if (option_given(invocation, spec->name))
            return error_usage("--%s needs --web", spec->name);
    }
    AUTO(viewing_close) struct opened_subject opened = {0};
    TRY(viewing_open(invocation, invocation->operands, invocation->operand_count, &opened));
    if (web)
        return view_on_web(invocation, &opened.subject);
    if (!isatty(STDOUT_FILENO))
        return error_remedy(
            error_create("standard output is not a terminal"),
            "use `footfall view --web` for a browser, or `footfall report` for text");
    return browser_run(&opened.subject);
}

static const struct command view_command = {
    .name = "view",
    .section = SECTION_VIEW,
    .summary = "Explore a recording in the terminal or the browser",
    .usage = "[OPTION...] [FILE...]",
    .description = "Shows functions, the call tree, a flame graph, threads, source and "
                   "disassembly; for a trace also coverage, and the path step by step. Press ? for "
                   "the keys.\n\nWith --web it writes one self-contained page, and opens it with "
                   "$BROWSER or else xdg-open.",
    .groups = {{"In the browser", web_options}, FILTER_OPTIONS, SOURCE_OPTIONS},
    .examples = {{"footfall view", "Explore footfall.rec."},
                 {"footfall view --web", "The same in the browser, with a timeline."},
                 {"footfall view --web --baseline old.rec new.rec", "See what changed."}},
    .run = run,
};

REGISTRY_ADD(command, view_command);
