#include "cli/help.h"

#include "base/buffer.h"
#include <string.h>

enum {
    LINE_WIDTH = 80,
    HELP_COLUMN = 28,
    SUMMARY_COLUMN = 21
};

static int compare_commands(const void *first, const void *second)
{
    const struct command *a = *(const struct command *const *)first;
    const struct command *b = *(const struct command *const *)second;
    return a->section != b->section ? COMPARE(a->section, b->section) : strcmp(a->name, b->name);
}

void command_list(command_vector *commands)
{
    registry_for_each(slot, command)
        vector_push(commands, *slot);
    vector_sort(commands, compare_commands);
}

const struct command *command_find(const char *name)
{
    registry_for_each(slot, command)
        if (strcmp((*slot)->name, name) == 0 ||
            ((*slot)->alias && strcmp((*slot)->alias, name) == 0))
            return *slot;
    return NULL;
}

const char *help_section_title(enum command_section section)
{
    return (const char *const[]){"Record", "Look at a recording", "Other",
                                 "Tools that footfall replaces"}[section];
}

/* Prints from `column` on, breaking lines between words and starting each at `indent`. */
static void print_wrapped(FILE *output, const char *text, int column, int indent)
{
    if (column >= indent && column) {
        putc('\n', output);
        column = 0;
    }
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            putc('\n', output);
            column = 0;
        }
        if (length)
            column += fprintf(output, "%*s%.*s", column <= indent ? indent - column : 1, "", length,
                              text);
        text += length;
        if (*text == '\n') {
            putc('\n', output);
            column = 0;
        }
        text += *text != '\0';
    }
    putc('\n', output);
}

void help_print_overview(FILE *output)
{
    fputs("footfall shows where unmodified native code goes and where it waits.\n\n"
          "Usage: footfall COMMAND [OPTION...]\n",
          output);
    AUTO(vector_deinit) command_vector commands = {0};
    command_list(&commands);
    vector_for_each(command, &commands) {
        if (command == commands.items || command[-1]->section != (*command)->section)
            fprintf(output, "\n%s:\n", help_section_title((*command)->section));
        print_wrapped(output, (*command)->summary, fprintf(output, "  %s", (*command)->name),
                      SUMMARY_COLUMN);
    }
    fputs("\nExamples:\n"
          "  footfall record -- ./program          where does CPU time go?\n"
          "  footfall record --wall -p PID -d 10   where does each thread wait?\n"
          "  footfall record --trace -- ./program  exactly which way did it go?\n"
          "  footfall report                       the answer, by function\n\n"
          "footfall COMMAND --help describes a command; footfall --version gives the version.\n",
          output);
}

static void print_option(FILE *output, const struct option_spec *spec)
{
    int column =
        spec->letter ? fprintf(output, "  -%c, ", spec->letter) : fprintf(output, "      ");
    column += fprintf(output, "--%s", spec->name);
    if (spec->type != OPTION_FLAG)
        column += fprintf(output, " %s", spec->value);
    print_wrapped(output, spec->help ? spec->help : "", column, HELP_COLUMN);
}

void help_print_command(FILE *output, const struct command *command)
{
    int column = fprintf(output, "Usage: footfall %s", command->name);
    print_wrapped(output, command->usage ? command->usage : "", column, column + 1);
    putc('\n', output);
    print_wrapped(output, command->description ? command->description : command->summary, 0, 0);
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i].options; i++) {
        const struct option_group *group = &command->groups[i];
        fprintf(output, "\n%s:\n", group->title ? group->title : "Options");
        for (const struct option_spec *spec = group->options; spec->name; spec++)
            print_option(output, spec);
    }
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i].command; i++) {
        fprintf(output, "%s  %s\n", i ? "" : "\nExamples:\n", command->examples[i].command);
        if (command->examples[i].explanation)
            print_wrapped(output, command->examples[i].explanation, 0, 6);
    }
}
