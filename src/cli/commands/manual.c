/* Manual pages, made from the same descriptions as --help. */
#include "cli/help.h"

static const struct option_spec options[] = {
    {"list", 0, OPTION_FLAG, NULL, "List the pages, each with the links that run its command."},
    {0},
};

/* A line of text in which nothing is a request or an escape. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n')
            fputs(text[1] == '\n' ? "\n.PP" : "\n\\&", stdout);
        else if (*text == '\\' || *text == '-')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else if (*text == '\'' || *text == '`')
            fputs(*text == '`' ? "\\(ga" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_start(const char *prefix, const char *name, const char *summary)
{
    printf(".TH %s%s 1 \"\" \"footfall " FOOTFALL_VERSION "\"\n.SH NAME\n%s%s \\-\n", prefix, name,
           prefix, name);
    print_text(summary);
}

static void print_option(const struct option_spec *spec)
{
    fputs(".TP\n\\fB", stdout);
    if (spec->letter)
        printf("\\-%c, ", spec->letter);
    fputs("\\-\\-", stdout);
    for (const char *next = spec->name; *next; next++)
        printf(*next == '-' ? "\\%c" : "%c", *next);
    printf("\\fR \\fI%s\\fR\n", spec->type == OPTION_FLAG ? "" : spec->value);
    print_text(spec->help ? spec->help : "");
}

static void print_command_page(const struct command *command)
{
    print_start("footfall-", command->name, command->summary);
    printf(".SH SYNOPSIS\n.B footfall %s\n", command->name);
    print_text(command->usage ? command->usage : "");
    puts(".SH DESCRIPTION");
    print_text(command->description ? command->description : command->summary);
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i].options; i++) {
        printf("%s.SS %s\n", i ? "" : ".SH OPTIONS\n", command->groups[i].title);
        for (const struct option_spec *spec = command->groups[i].options; spec->name; spec++)
            print_option(spec);
    }
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i].command; i++) {
        printf("%s.TP\n", i ? "" : ".SH EXAMPLES\n");
        print_text(command->examples[i].command);
        print_text(command->examples[i].explanation ? command->examples[i].explanation : "");
    }
    puts(".SH SEE ALSO\n.BR footfall (1)");
}

static void print_main_page(const command_vector *commands)
{
    print_start("", "footfall", "show where native code goes and where it waits");
    puts(".SH SYNOPSIS\n.B footfall\n.I COMMAND\n[\\fIOPTION\\fR...]\n.SH COMMANDS");
    vector_for_each(command, commands) {
        if (command == commands->items || command[-1]->section != (*command)->section)
            printf(".SS %s\n", help_section_title((*command)->section));
        printf(".TP\n.BR footfall\\-%s (1)\n", (*command)->name);
        print_text((*command)->summary);
    }
    puts(".SH EXIT STATUS");
    print_text("A view exits 0, 1 on failure, 2 on wrong usage, and 3 when a --fail-* limit is "
               "crossed. For record, see its page.");
    puts(".SH ENVIRONMENT");
    print_text("PAGER and NO_COLOR apply on terminals. Debug files are fetched only if "
               "DEBUGINFOD_URLS is set.");
}

static struct error *run_manual(struct invocation *invocation)
{
    AUTO(vector_deinit) command_vector commands = {0};
    command_list(&commands);
    if (option_given(invocation, "list")) {
        vector_for_each(slot, &commands) {
            const struct command *command = *slot;
            bool linked = command->section == SECTION_REPLACED;
            printf("%s %s %s\n", command->name, linked ? command->name : "",
                   linked && command->alias ? command->alias : "");
        }
    } else if (!invocation->operand_count) {
        print_main_page(&commands);
    } else if (command_find(invocation->operands[0])) {
        print_command_page(command_find(invocation->operands[0]));
    } else {
        return error_usage("there is no command '%s'", invocation->operands[0]);
    }
    return NULL;
}

static const struct command manual_command = {
    .name = "manual",
    .section = SECTION_OTHER,
    .summary = "Print a manual page, as roff",
    .usage = "[--list] [COMMAND]",
    .groups = {{"Options", options}},
    .examples = {{"footfall manual record | man -l -", "Read a page that is not installed."}},
    .run = run_manual,
};
REGISTRY_ADD(command, manual_command);
