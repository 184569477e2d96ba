#include "view/code_links.h"

#include "recording/model/lookup.h"

function_id code_callee(struct recording *recording, const struct annotation *annotation,
                        const struct annotated_instruction *instruction)
{
    module_id module = recording->functions.items[annotation->function].module;
    uint64_t target = instruction->target_address;
    if (!target || code_find_address(annotation, target) != SIZE_MAX)
        return 0;
    function_id callee = 0;
    const struct span *span = lookup_span(recording, module, target);
    if (span)
        callee = recording->frames.items[lookup_outermost(recording, span->frame)].function;
    /* Samples seldom fall on a function's first instruction, so that often has no span. */
    for (function_id id = 1; !callee && id < recording->functions.count; id++) {
        const struct function *function = &recording->functions.items[id];
        if (function->address == target && function->module == module)
            callee = id;
    }
    callee = callee ? lookup_canonical(recording, callee) : 0;
    return callee == annotation->function ? 0 : callee;
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct annotated_instruction *instruction = item;
    if (address < instruction->address)
        return -1;
    return address - instruction->address >= MAX(instruction->length, 1);
}

size_t code_find_address(const struct annotation *annotation, uint64_t address)
{
    const struct annotated_instruction *first = annotation->instructions.items;
    const struct annotated_instruction *found =
        first ? bsearch(&address, first, annotation->instructions.count, sizeof(*first),
                        compare_address)
              : NULL;
    return found ? (size_t)(found - first) : SIZE_MAX;
}
