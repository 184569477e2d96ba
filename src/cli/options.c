#include "cli/options.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/suggestion.h"
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FIRST_LONG_CODE = 256, /* what getopt_long() gives for long options */
    HELP_CODE = 255
};

void options_list(const struct command *command, option_vector *options)
{
    for (size_t i = 0; i < COUNT_OF(command->groups); i++)
        for (const struct option_spec *spec = command->groups[i].options; spec && spec->name;
             spec++)
            vector_push(options, spec);
}

struct error *options_parse_choice(const char *what, const char *choices, const char *word,
                                   uint64_t *index)
{
    *index = 0;
    for (const char *next = choices; *next; ++*index) {
        size_t length = strcspn(next, "|");
        if (length == strlen(word) && strncmp(next, word, length) == 0)
            return NULL;
        next += length + (next[length] == '|');
    }
    return error_usage("%s takes one of %s, not '%s'", what, choices, word);
}

static struct error *parse_number(const char *what, struct given_option *given)
{
    const struct option_spec *spec = given->spec;
    char *end;
    errno = 0;
    given->number = strtoull(given->text, &end, 10);
    if (!isdigit((unsigned char)*given->text) || *end || errno)
        return error_usage("%s takes a whole number, not '%s'", what, given->text);
    if (given->number < spec->minimum)
        return error_usage("%s must be at least %" PRIu64, what, spec->minimum);
    if (spec->maximum && given->number > spec->maximum)
        return error_usage("%s must be at most %" PRIu64, what, spec->maximum);
    return NULL;
}

static struct error *parse_value(struct given_option *given, bool by_letter)
{
    const struct option_spec *spec = given->spec;
    AUTO_FREE char *what =
        by_letter ? string_format("-%c", spec->letter) : string_format("--%s", spec->name);
    char *end;
    switch (spec->type) {
    case OPTION_CHOICE:
        return options_parse_choice(what, spec->value, given->text, &given->number);
    case OPTION_NUMBER:
        return parse_number(what, given);
    case OPTION_DECIMAL:
        given->decimal = strtod(given->text, &end);
        if (end == given->text || *end || !isfinite(given->decimal) || given->decimal < 0)
            return error_usage("%s takes a number such as 2.5, not '%s'", what, given->text);
        return NULL;
    default:
        return NULL;
    }
}

/* The options of a command as getopt_long() wants them. */
struct getopt_tables {
    option_vector specs;
    VECTOR(struct option) longs;
    char letters[2 * UINT8_MAX];
};

static void getopt_tables_init(struct getopt_tables *tables, const struct command *command)
{
    options_list(command, &tables->specs);
    /* "+" stops at the first operand; "-" takes operands in turn, whatever the environment says. */
    char *letters = stpcpy(tables->letters, command->takes_command ? "+:h" : "-:h");
    for (size_t i = 0; i < tables->specs.count; i++) {
        const struct option_spec *spec = tables->specs.items[i];
        bool has_value = spec->type != OPTION_FLAG;
        vector_push(&tables->longs,
                    (struct option){spec->name, has_value, NULL, FIRST_LONG_CODE + (int)i});
        if (spec->letter) {
            *letters++ = spec->letter;
            letters = stpcpy(letters, has_value ? ":" : "");
        }
    }
    vector_push(&tables->longs, (struct option){"help", no_argument, NULL, HELP_CODE});
    vector_push(&tables->longs, (struct option){0});
}

static void getopt_tables_deinit(struct getopt_tables *tables)
{
    vector_deinit(&tables->specs);
    vector_deinit(&tables->longs);
}

static const struct option_spec *spec_of_code(const struct getopt_tables *tables, int code)
{
    if (code >= FIRST_LONG_CODE)
        return tables->specs.items[code - FIRST_LONG_CODE];
    vector_for_each(spec, &tables->specs)
        if ((*spec)->letter == code)
            return *spec;
    return NULL;
}

static struct error *refuse_option(const struct getopt_tables *tables, int code,
                                   const char *argument)
{
    if (code == ':')
        return error_usage("%s needs a value", argument);
    if (optopt >= HELP_CODE)
        return error_usage("%.*s takes no value", (int)strcspn(argument, "="), argument);
    if (optopt)
        return error_usage("there is no option -%c", optopt);
    const char *name = argument + strspn(argument, "-");
    AUTO_FREE char *typed = memory_copy(name, strcspn(name, "="));
    struct suggestion suggestion = {typed};
    for (const struct option *option = tables->longs.items; option->name; option++)
        suggestion_offer(&suggestion, "--", option->name);
    return suggestion_finish(&suggestion, error_usage("there is no option --%s", typed));
}

struct error *options_parse(struct invocation *invocation, char **arguments, bool *help)
{
    AUTO(getopt_tables_deinit) struct getopt_tables tables = {0};
    getopt_tables_init(&tables, invocation->command);
    int count = 0;
    while (arguments[count])
        count++;
    invocation->operands = memory_allocate((size_t)count + 1, sizeof(char *));
    optind = opterr = 0;
    for (int code;
         (code = getopt_long(count, arguments, tables.letters, tables.longs.items, NULL)) != -1;) {
        const struct option_spec *spec = spec_of_code(&tables, code);
        if (code == 1) {
            invocation->operands[invocation->operand_count++] = optarg;
        } else if (spec) {
            struct given_option given = {.spec = spec, .text = optarg};
            TRY(parse_value(&given, code < FIRST_LONG_CODE));
            vector_push(&invocation->given, given);
        } else {
            *help = code == 'h' || code == HELP_CODE;
            return *help ? NULL : refuse_option(&tables, code, arguments[optind - 1]);
        }
    }
    while (optind < count)
        invocation->operands[invocation->operand_count++] = arguments[optind++];
    return NULL;
}

void options_deinit(struct invocation *invocation)
{
    vector_deinit(&invocation->given);
    free(TAKE(invocation->operands));
}

struct error *options_parse_pids(const char *what, const string_vector *lists, u32_vector *pids)
{
    vector_for_each(list, lists) {
        for (const char *next = *list;;) {
            char *end;
            unsigned long long pid = strtoull(next, &end, 10);
            if (!isdigit((unsigned char)*next) || pid > INT32_MAX || (*end && *end != ','))
                return error_usage("%s takes process ids such as 12,34, not '%s'", what, *list);
            bool seen = false;
            vector_for_each(other, pids)
                seen |= *other == pid;
            if (!seen)
                vector_push(pids, (uint32_t)pid);
            if (!*end)
                break;
            next = end + 1;
        }
    }
    return NULL;
}

uint64_t options_nanoseconds(double seconds)
{
    double ns = round(seconds * (double)NS_PER_SECOND);
    return ns < (double)INT64_MAX ? (uint64_t)ns : INT64_MAX;
}

static const struct given_option *last_given(const struct invocation *invocation, const char *name)
{
    const struct given_option *last = NULL;
    vector_for_each(given, &invocation->given)
        if (strcmp(given->spec->name, name) == 0)
            last = given;
    return last;
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return last_given(invocation, name) != NULL;
}

const char *option_text(const struct invocation *invocation, const char *name, const char *fallback)
{
    const struct given_option *given = last_given(invocation, name);
    return given ? given->text : fallback;
}

uint64_t option_number(const struct invocation *invocation, const char *name, uint64_t fallback)
{
    const struct given_option *given = last_given(invocation, name);
    return given ? given->number : fallback;
}

double option_decimal(const struct invocation *invocation, const char *name, double fallback)
{
    const struct given_option *given = last_given(invocation, name);
    return given ? given->decimal : fallback;
}

void option_all(const struct invocation *invocation, const char *name, string_vector *values)
{
    vector_for_each(given, &invocation->given)
        if (strcmp(given->spec->name, name) == 0)
            vector_push(values, given->text);
}
