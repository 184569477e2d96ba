/* --help, made from the commands' own descriptions. */
#pragma once

#include "cli/command.h"
#include <stdio.h>

typedef VECTOR(const struct command *) command_vector;

/* All commands, by section and then by name. */
void command_list(command_vector *commands);
/* By name or alias; NULL if there is none. */
const struct command *command_find(const char *name);

const char *help_section_title(enum command_section section);

void help_print_overview(FILE *output);
void help_print_command(FILE *output, const struct command *command);
