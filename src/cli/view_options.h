/* The options that views have in common. */
#pragma once

#include "analysis/subject.h"
#include "cli/command.h"

extern const struct option_spec filter_options[]; /* --threads ... --image: every view has them */
extern const struct option_spec source_options[]; /* --include, --exclude, --source-map */

#define FILTER_OPTIONS \
    { \
        "Choosing what to show", filter_options \
    }
#define SOURCE_OPTIONS \
    { \
        "Source files", source_options \
    }
#define SOURCES_OPTION \
    { \
        "sources", 0, OPTION_PATH, "DIR", \
            "Coverage: also count, as not run, the source files under DIR that are in no binary. " \
            "Repeatable." \
    }
#define JSON_OPTION \
    { \
        "json", 0, OPTION_FLAG, NULL, "Print JSON." \
    }

/* These take whichever of the options the command has. */
MUST_CHECK struct error *view_options_parse_filter(const struct invocation *invocation,
                                                   struct filter *filter);
MUST_CHECK struct error *view_options_parse_sources(const struct invocation *invocation,
                                                    struct source_options *sources);
