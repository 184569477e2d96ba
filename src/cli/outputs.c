#include "cli/outputs.h"

#include "base/destination.h"
#include "base/memory.h"
#include "capture/launch.h"
#include "cli/viewing.h"
#include <string.h>

#define IS_INPUT "which it is made from"

static bool is_output(const struct given_option *option)
{
    return strcmp(option->spec->name, "output") == 0 || strcmp(option->spec->name, "export") == 0;
}

static struct error *check_options(const struct invocation *invocation, const char *output)
{
    vector_for_each(option, &invocation->given) {
        if (option->spec->type != OPTION_PATH || is_output(option))
            continue;
        TRY(destination_check(output, option->text, IS_INPUT));
        const char *address = strrchr(option->text, '@'); /* as in --image ELF@ADDRESS */
        AUTO_FREE char *image =
            address ? memory_copy(option->text, (size_t)(address - option->text)) : NULL;
        if (image)
            TRY(destination_check(output, image, IS_INPUT));
    }
    return NULL;
}

/* A command's arguments need not name files, so only those count that do. */
static struct error *check_command(const struct invocation *invocation, const char *output)
{
    AUTO_FREE char *program = NULL;
    if (!error_discard(launch_find_program(invocation->operands[0], &program)))
        TRY(destination_check(output, program, "which is the command"));
    for (size_t i = 1; i < invocation->operand_count; i++)
        if (access(invocation->operands[i], F_OK) == 0)
            TRY(destination_check(output, invocation->operands[i], "which the command is given"));
    return destination_check(output, "/dev/stdout", "where the command writes");
}

struct error *outputs_check_one(const struct invocation *invocation, const char *output)
{
    const struct command *command = invocation->command;
    if (strcmp(output, "-") == 0)
        return NULL;
    TRY(check_options(invocation, output));
    TRY(destination_check(output, "/dev/stdin", IS_INPUT));
    if (command->takes_command)
        return invocation->operand_count ? check_command(invocation, output) : NULL;
    for (size_t i = 0; i < invocation->operand_count; i++)
        TRY(destination_check(output, invocation->operands[i], IS_INPUT));
    bool reads_default = !invocation->operand_count && command->section != SECTION_REPLACED;
    return reads_default ? destination_check(output, DEFAULT_RECORDING, IS_INPUT) : NULL;
}

struct error *outputs_check_given(const struct invocation *invocation)
{
    AUTO(vector_deinit) string_vector outputs = {0};
    if (option_given(invocation, "output"))
        vector_push(&outputs, option_text(invocation, "output", NULL));
    option_all(invocation, "export", &outputs);
    for (size_t i = 0; i < outputs.count; i++) {
        TRY(outputs_check_one(invocation, outputs.items[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            TRY(destination_check(outputs.items[i], outputs.items[earlier], "another output"));
    }
    return NULL;
}
