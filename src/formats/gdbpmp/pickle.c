#include "formats/gdbpmp/pickle.h"

#include "base/cursor.h"
#include "base/map.h"
#include <string.h>

enum {
    MOST_VALUES = 1 << 24, /* about five million frames, in 512 MB */
    MOST_ATTRIBUTES = 32,
};

/* As Python's pickletools names them. */
enum opcode {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINSTRING = 'T',
    OP_SHORT_BINSTRING = 'U',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_OBJ = 'o',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
};

/* Whatever is wrong with the input fails the cursor. */
struct machine {
    struct cursor input;
    struct pickle *pickle;
    u32_vector stack;
    u32_vector marks; /* heights of the stack */
    struct map memo;
};

static void machine_deinit(struct machine *machine)
{
    vector_deinit(&machine->stack);
    vector_deinit(&machine->marks);
    map_deinit(&machine->memo);
}

void pickle_deinit(struct pickle *pickle)
{
    vector_for_each(value, &pickle->values)
        if (value->type == PICKLE_LIST || value->type == PICKLE_DICTIONARY)
            vector_deinit(&value->items);
    vector_deinit(&pickle->values);
}

static void push(struct machine *machine, struct pickle_value value)
{
    vector_push(&machine->stack, (uint32_t)machine->pickle->values.count);
    vector_push(&machine->pickle->values, value);
}

static uint32_t top(struct machine *machine)
{
    if (machine->stack.count)
        return *vector_last(&machine->stack);
    cursor_fail(&machine->input);
    return 0;
}

static uint32_t pop(struct machine *machine)
{
    uint32_t value = top(machine);
    machine->stack.count -= machine->stack.count > 0;
    return value;
}

/* NULL unless the top of the stack has this type. */
static struct pickle_value *top_of_type(struct machine *machine, enum pickle_type type)
{
    struct pickle_value *value = &machine->pickle->values.items[top(machine)];
    if (value->type == type)
        return value;
    cursor_fail(&machine->input);
    return NULL;
}

/* The number of values above the last mark, which it removes. */
static size_t pop_mark(struct machine *machine)
{
    if (machine->marks.count && *vector_last(&machine->marks) <= machine->stack.count)
        return machine->stack.count - machine->marks.items[--machine->marks.count];
    cursor_fail(&machine->input);
    return 0;
}

static void pop_into(struct machine *machine, size_t count, u32_vector *items)
{
    if (count > machine->stack.count) {
        cursor_fail(&machine->input);
        return;
    }
    machine->stack.count -= count;
    for (size_t i = 0; i < count; i++)
        vector_push(items, machine->stack.items[machine->stack.count + i]);
}

static void push_tuple(struct machine *machine, size_t count)
{
    struct pickle_value tuple = {.type = PICKLE_LIST, .items = {0}};
    pop_into(machine, count, &tuple.items);
    push(machine, tuple);
}

/* Moves the top `count` values into the list or dictionary below them. */
static void extend(struct machine *machine, enum pickle_type type, size_t count)
{
    AUTO(vector_deinit) u32_vector items = {0};
    pop_into(machine, count, &items);
    struct pickle_value *container = top_of_type(machine, type);
    if (!container || (type == PICKLE_DICTIONARY && count % 2)) {
        cursor_fail(&machine->input);
        return;
    }
    vector_for_each(item, &items)
        vector_push(&container->items, *item);
}

static void push_integer(struct machine *machine, size_t size, bool is_signed)
{
    uint64_t bits = cursor_number(&machine->input, size);
    if (size > sizeof(bits))
        cursor_fail(&machine->input);
    else if (is_signed && size && size < sizeof(bits) && bits >> (8 * size - 1))
        bits |= UINT64_MAX << 8 * size;
    push(machine, (struct pickle_value){.type = PICKLE_INTEGER, .integer = (int64_t)bits});
}

static void push_text(struct machine *machine, enum pickle_type type, size_t length)
{
    const char *text = (const char *)cursor_bytes(&machine->input, length);
    push(machine, (struct pickle_value){.type = type, .text = text, .length = text ? length : 0});
}

/* The length of the line that comes next, without its end. */
static size_t line_length(const struct cursor *input)
{
    const uint8_t *end = memchr(input->next, '\n', cursor_remaining(input));
    return end ? (size_t)(end - input->next) : cursor_remaining(input);
}

/* Replaces the value at the top and the `below` values under it with one of the same text. */
static void convert(struct machine *machine, enum pickle_type from, enum pickle_type to, bool below)
{
    const struct pickle_value *source = top_of_type(machine, from);
    if (!source)
        return;
    pop(machine);
    if (below)
        pop(machine);
    push(machine,
         (struct pickle_value){.type = to, .text = source->text, .length = source->length});
}

static void build(struct machine *machine)
{
    const struct pickle_value *dictionary = top_of_type(machine, PICKLE_DICTIONARY);
    uint32_t attributes = pop(machine);
    struct pickle_value *object = top_of_type(machine, PICKLE_OBJECT);
    if (dictionary && object)
        object->attributes = attributes;
}

static void recall(struct machine *machine, uint64_t key)
{
    const struct map_entry *entry = map_find(&machine->memo, key);
    if (entry)
        vector_push(&machine->stack, (uint32_t)entry->value);
    else
        cursor_fail(&machine->input);
}

static void memorise(struct machine *machine, uint64_t key)
{
    map_at(&machine->memo, key)->value = top(machine);
}

/* These three are false for an opcode that is not theirs. */
static bool step_scalar(struct machine *machine, uint8_t opcode)
{
    struct cursor *input = &machine->input;
    if (opcode == OP_NONE)
        vector_push(&machine->stack, 0);
    else if (opcode == OP_BININT1 || opcode == OP_BININT2)
        push_integer(machine, opcode == OP_BININT1 ? 1 : 2, false);
    else if (opcode == OP_BININT || opcode == OP_LONG1)
        push_integer(machine, opcode == OP_BININT ? 4 : cursor_u8(input), true);
    else if (opcode == OP_SHORT_BINSTRING || opcode == OP_SHORT_BINUNICODE)
        push_text(machine, PICKLE_STRING, cursor_u8(input));
    else if (opcode == OP_BINSTRING || opcode == OP_BINUNICODE)
        push_text(machine, PICKLE_STRING, cursor_u32(input));
    else
        return false;
    return true;
}

static bool step_container(struct machine *machine, uint8_t opcode)
{
    if (opcode == OP_EMPTY_LIST || opcode == OP_EMPTY_TUPLE)
        push_tuple(machine, 0);
    else if (opcode >= OP_TUPLE1 && opcode <= OP_TUPLE3)
        push_tuple(machine, opcode - OP_TUPLE1 + 1U);
    else if (opcode == OP_TUPLE)
        push_tuple(machine, pop_mark(machine));
    else if (opcode == OP_EMPTY_DICT)
        push(machine, (struct pickle_value){.type = PICKLE_DICTIONARY, .items = {0}});
    else if (opcode == OP_APPEND || opcode == OP_APPENDS)
        extend(machine, PICKLE_LIST, opcode == OP_APPEND ? 1 : pop_mark(machine));
    else if (opcode == OP_SETITEM || opcode == OP_SETITEMS)
        extend(machine, PICKLE_DICTIONARY, opcode == OP_SETITEM ? 2 : pop_mark(machine));
    else
        return false;
    return true;
}

static bool step_object(struct machine *machine, uint8_t opcode)
{
    struct cursor *input = &machine->input;
    if (opcode == OP_GLOBAL) { /* the module's name and the class's, a line each */
        cursor_bytes(input, line_length(input) + 1);
        push_text(machine, PICKLE_CLASS, line_length(input));
        cursor_u8(input);
    } else if (opcode == OP_STACK_GLOBAL) {
        convert(machine, PICKLE_STRING, PICKLE_CLASS, true);
    } else if (opcode == OP_NEWOBJ || opcode == OP_OBJ) {
        /* The constructor's arguments: a tuple, or all that is above the mark and the class. */
        for (size_t count = opcode == OP_OBJ ? pop_mark(machine) : 2; count > 1; count--)
            pop(machine);
        convert(machine, PICKLE_CLASS, PICKLE_OBJECT, false);
    } else if (opcode == OP_BUILD) {
        build(machine);
    } else {
        return false;
    }
    return true;
}

static bool step(struct machine *machine, uint8_t opcode)
{
    struct cursor *input = &machine->input;
    if (opcode == OP_PROTO || opcode == OP_FRAME)
        cursor_bytes(input, opcode == OP_PROTO ? 1 : 8);
    else if (opcode == OP_MARK)
        vector_push(&machine->marks, (uint32_t)machine->stack.count);
    else if (opcode == OP_MEMOIZE)
        memorise(machine, machine->memo.count);
    else if (opcode == OP_BINPUT || opcode == OP_LONG_BINPUT)
        memorise(machine, cursor_number(input, opcode == OP_BINPUT ? 1 : 4));
    else if (opcode == OP_BINGET || opcode == OP_LONG_BINGET)
        recall(machine, cursor_number(input, opcode == OP_BINGET ? 1 : 4));
    else
        return step_scalar(machine, opcode) || step_container(machine, opcode) ||
               step_object(machine, opcode);
    return true;
}

struct error *pickle_read(const uint8_t *bytes, size_t size, struct pickle *pickle)
{
    AUTO(machine_deinit) struct machine machine = {cursor_over(bytes, size), pickle};
    vector_push(&pickle->values, (struct pickle_value){.type = PICKLE_NONE});
    while (cursor_remaining(&machine.input)) {
        size_t offset = size - cursor_remaining(&machine.input);
        uint8_t opcode = cursor_u8(&machine.input);
        if (opcode == OP_STOP)
            pickle->root = top(&machine);
        else if (!step(&machine, opcode))
            return error_create("the pickle holds more than plain data (opcode 0x%02x at byte %zu)",
                                opcode, offset);
        if (machine.input.failed)
            return error_create("the pickle is damaged or cut off at byte %zu", offset);
        if (opcode == OP_STOP)
            return NULL;
        if (pickle->values.count + machine.stack.count + machine.marks.count > MOST_VALUES)
            return error_create("the pickle holds more than %d values", MOST_VALUES);
    }
    return error_create("the pickle is cut off at byte %zu", size);
}

bool pickle_is(const struct pickle_value *value, enum pickle_type type, const char *text)
{
    return value->type == type && value->length == strlen(text) &&
           !memcmp(value->text, text, value->length);
}

const struct pickle_value *pickle_attribute(const struct pickle *pickle,
                                            const struct pickle_value *object, const char *name)
{
    const struct pickle_value *dictionary = pickle_at(pickle, object->attributes);
    size_t count = dictionary->type == PICKLE_DICTIONARY ? dictionary->items.count / 2 : 0;
    for (size_t i = 0; i < MIN(count, MOST_ATTRIBUTES); i++)
        if (pickle_is(pickle_at(pickle, dictionary->items.items[2 * i]), PICKLE_STRING, name))
            return pickle_at(pickle, dictionary->items.items[2 * i + 1]);
    return pickle_at(pickle, 0);
}
