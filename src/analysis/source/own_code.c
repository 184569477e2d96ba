#include "analysis/source/own_code.h"

#include "recording/naming/module_binary.h"

bool own_code_has_module(const struct recording *recording, module_id module)
{
    return module_origin(recording, module) != ORIGIN_SYSTEM;
}
