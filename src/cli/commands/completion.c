/* Shell completion, made from the same descriptions as --help. */
#include "base/buffer.h"
#include "cli/help.h"
#include "cli/options.h"
#include <string.h>

/* For a string in single quotes, without the characters that zsh's _arguments reserves. */
static void print_description(const char *text)
{
    for (; text && *text && !(text[0] == '.' && strchr(" ", text[1])); text++)
        if (!strchr("'\\[]:", *text))
            putchar(*text);
}

static void print_choices(const struct option_spec *spec)
{
    for (const char *next = spec->value; *next; next++)
        putchar(*next == '|' ? ' ' : *next);
}

static void print_bash_command(const struct command *command, const option_vector *specs)
{
    printf("    %s)\n        options='--help", command->name);
    vector_for_each(spec, specs)
        printf(" --%s", (*spec)->name);
    puts("'\n        case $previous in");
    vector_for_each(spec, specs) {
        if ((*spec)->type != OPTION_CHOICE)
            continue;
        printf("        --%s) choices='", (*spec)->name);
        print_choices(*spec);
        puts("' ;;");
    }
    puts("        esac ;;");
}

static void print_zsh_command(const struct command *command, const option_vector *specs)
{
    printf("    %s) _arguments -S \\\n", command->name);
    vector_for_each(slot, specs) {
        const struct option_spec *spec = *slot;
        printf(spec->letter ? "        '*'{--%s,-%c}'[" : "        '*--%s[", spec->name,
               spec->letter);
        print_description(spec->help);
        printf("]%s", spec->type == OPTION_FLAG ? "" : ":value:");
        if (spec->type == OPTION_CHOICE) {
            putchar('(');
            print_choices(spec);
            putchar(')');
        }
        printf("%s' \\\n", spec->type == OPTION_PATH ? "_files" : "");
    }
    printf("        '%s' ;;\n", command->takes_command ? "*::command:_normal" : "*:file:_files");
}

static void print_fish_command(const struct command *command, const option_vector *specs)
{
    printf("complete -c footfall -n __fish_use_subcommand -f -a %s -d '", command->name);
    print_description(command->summary);
    puts("'");
    vector_for_each(slot, specs) {
        const struct option_spec *spec = *slot;
        printf("complete -c footfall -n '__fish_seen_subcommand_from %s' -l %s", command->name,
               spec->name);
        if (spec->letter)
            printf(" -s %c", spec->letter);
        if (spec->type != OPTION_FLAG)
            fputs(spec->type == OPTION_PATH ? " -r" : " -x", stdout);
        if (spec->type == OPTION_CHOICE) {
            fputs(" -a '", stdout);
            print_choices(spec);
            putchar('\'');
        }
        fputs(" -d '", stdout);
        print_description(spec->help);
        puts("'");
    }
}

/* `start` is a format, whose %s is the commands' names. */
static const struct {
    const char *start, *end;
    void (*print_command)(const struct command *command, const option_vector *specs);
} shells[] = {
    {"_footfall() {\n"
     "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
     "    local options= choices=\n"
     "    ((COMP_CWORD > 1)) || choices='%s'\n"
     "    case ${COMP_WORDS[1]} in\n",
     "    esac\n"
     "    [[ $word != -* ]] || choices=$options\n"
     "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
     "}\n"
     "complete -o default -F _footfall footfall\n",
     print_bash_command},
    {"#compdef footfall\n"
     "if ((CURRENT == 2)); then\n    compadd %s\n    return\nfi\n"
     "shift words\n((CURRENT--))\ncase $words[1] in\n",
     "esac\n", print_zsh_command},
    {"# %s\n", "", print_fish_command},
};

static struct error *run_completion(struct invocation *invocation)
{
    uint64_t shell;
    TRY(options_parse_choice("completion", "bash|zsh|fish",
                             invocation->operand_count ? invocation->operands[0] : "", &shell));
    AUTO(vector_deinit) command_vector commands = {0};
    command_list(&commands);
    AUTO(buffer_deinit) struct buffer names = {0};
    vector_for_each(command, &commands)
        buffer_printf(&names, "%s%s", names.size ? " " : "", (*command)->name);
    printf(shells[shell].start, buffer_string(&names));
    vector_for_each(command, &commands) {
        AUTO(vector_deinit) option_vector specs = {0};
        options_list(*command, &specs);
        shells[shell].print_command(*command, &specs);
    }
    fputs(shells[shell].end, stdout);
    return NULL;
}

static const struct command completion_command = {
    .name = "completion",
    .section = SECTION_OTHER,
    .summary = "Print a shell's completion script",
    .usage = "bash|zsh|fish",
    .examples = {{"source <(footfall completion bash)", "Without `make install`, which adds it."}},
    .run = run_completion,
};
REGISTRY_ADD(command, completion_command);
