#include "capture/trace/argument_places.h"

#include "recording/trace/stamp.h"

enum {
    INTEGER_REGISTERS = 6,
    FLOAT_REGISTERS = 8,
    WORD = 8,
};

/* What the arguments so far have taken. */
struct allocation {
    uint64_t integers, floats, stack_words;
    bool is_lost;
};

static void add_value(struct recording *recording, const char *name, enum value_kind kind,
                      uint64_t size, const char *labels)
{
    struct timed_value value = {.kind = (uint8_t)kind, .size = (uint8_t)MIN(size, WORD)};
    value.name = name ? recording_intern_string(recording, name) : 0;
    value.labels = labels ? recording_intern_string(recording, labels) : 0;
    vector_push(&recording->trace.timed_values, value);
}

static enum value_kind kind_of(enum type_class class)
{
    static const uint8_t kinds[] = {
        [TYPE_SIGNED] = VALUE_SIGNED,    [TYPE_UNSIGNED] = VALUE_UNSIGNED,
        [TYPE_BOOLEAN] = VALUE_BOOLEAN,  [TYPE_CHARACTER] = VALUE_CHARACTER,
        [TYPE_FLOAT] = VALUE_FLOAT,      [TYPE_POINTER] = VALUE_POINTER,
        [TYPE_STRING] = VALUE_STRING,    [TYPE_ENUMERATION] = VALUE_ENUMERATION,
        [TYPE_STRUCTURE] = VALUE_UNKNOWN};
    return kinds[class];
}

static void pass_over_structure(struct allocation *taken, const struct parameter *parameter)
{
    uint64_t words = parameter->size / WORD + (parameter->size % WORD != 0);
    uint64_t integers = (uint64_t)__builtin_popcount(parameter->integer_words);
    if (parameter->size <= SMALL_STRUCTURE_SIZE &&
        taken->integers + integers <= INTEGER_REGISTERS &&
        taken->floats + words - integers <= FLOAT_REGISTERS) {
        taken->integers += integers;
        taken->floats += words - integers;
    } else {
        taken->stack_words += words;
    }
}

static struct argument_place take_place(struct allocation *taken, const struct parameter *parameter)
{
    enum type_class class = parameter->class;
    taken->is_lost |= class == TYPE_OTHER || class == TYPE_VOID || taken->stack_words > UINT8_MAX;
    if (class == TYPE_STRUCTURE)
        pass_over_structure(taken, parameter);
    if (taken->is_lost || class == TYPE_STRUCTURE)
        return (struct argument_place){PLACE_UNKNOWN};
    bool is_string = class == TYPE_STRING;
    if (class == TYPE_FLOAT && taken->floats < FLOAT_REGISTERS)
        return (struct argument_place){PLACE_FLOAT_REGISTER, false, (uint16_t)taken->floats++};
    if (class != TYPE_FLOAT && taken->integers < INTEGER_REGISTERS)
        return (struct argument_place){PLACE_INTEGER_REGISTER, is_string,
                                       (uint16_t)taken->integers++};
    return (struct argument_place){PLACE_STACK, is_string, (uint16_t)taken->stack_words++};
}

static void place_by_types(const struct signature *signature, struct recording *recording,
                           struct argument_places *places)
{
    const struct parameter *result = &signature->result;
    /* The address for a large result comes first. */
    struct allocation taken = {.integers = result->size > SMALL_STRUCTURE_SIZE};
    for (; places->count < MIN(signature->parameters.count, TIMED_ARGUMENT_LIMIT);
         places->count++) {
        const struct parameter *parameter = &signature->parameters.items[places->count];
        struct argument_place place = places->arguments[places->count] =
            take_place(&taken, parameter);
        places->has_strings |= place.is_string;
        add_value(recording, parameter->name,
                  place.kind ? kind_of(parameter->class) : VALUE_UNKNOWN, parameter->size,
                  parameter->labels);
    }
    enum value_kind kind = kind_of(result->class);
    if (!kind)
        return;
    places->results = kind == VALUE_FLOAT ? RESULT_FLOAT : RESULT_INTEGER;
    add_value(recording, NULL, kind == VALUE_STRING ? VALUE_POINTER : kind, result->size,
              result->labels);
}

static void place_as_registers(struct recording *recording, struct argument_places *places)
{
    static const char *const names[INTEGER_REGISTERS] = {"rdi", "rsi", "rdx", "rcx", "r8", "r9"};
    for (; places->count < INTEGER_REGISTERS; places->count++) {
        places->arguments[places->count] =
            (struct argument_place){PLACE_INTEGER_REGISTER, false, places->count};
        add_value(recording, names[places->count], VALUE_REGISTER, WORD, NULL);
    }
    places->results = RESULT_INTEGER;
    add_value(recording, "rax", VALUE_REGISTER, WORD, NULL);
}

void argument_places_find(const struct signature *signature, struct recording *recording,
                          struct timed_function *row, struct argument_places *places)
{
    row->first_value = (uint32_t)recording->trace.timed_values.count;
    /* A small class may or may not be returned through a first argument that is hidden. */
    if (signature &&
        (signature->result.class != TYPE_OTHER || signature->result.size > SMALL_STRUCTURE_SIZE)) {
        place_by_types(signature, recording, places);
        row->has_more_arguments =
            signature->is_variadic || signature->parameters.count > places->count;
    } else {
        place_as_registers(recording, places);
    }
    row->argument_count = places->count;
    row->result_count = places->results != 0;
}
