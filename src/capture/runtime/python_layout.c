#include "capture/runtime/python_layout.h"

#include "base/cursor.h"
#include "binary/symbols/symbols.h"

enum {
    OLDEST_MINOR = 10,
    FIRST_WITH_DEBUG_OFFSETS = 13,
    FREE_THREADED_FIELD = 16,
};

/* From 3.13 on, the offsets of the first groups are where _Py_DebugOffsets has the real ones. */
static const struct python_layout layouts[] = {
    {10, ANCHOR_EVERY_FRAME, ATTRIBUTES_IN_DICT, .runtime = {32, 352}, .interpreter = {0, 8},
     .thread = {8, 24, 48}, .cframe = {8}, .frame = {24, 32, 96, 0, 352},
     .code = {112, 104, 40, 120}, 48, 72, 0},
    {11, ANCHOR_ENTRY_FLAG, ATTRIBUTES_BESIDE_DICT, .runtime = {40, 360}, .interpreter = {0, 16},
     .thread = {8, 0, 56}, .cframe = {16, 8}, .frame = {48, 32, 56, 68, 72},
     .code = {128, 112, 72, 136, 184}, 48, 72, 872},
    {12, ANCHOR_ENTRY_FRAME, ATTRIBUTES_OR_DICT, .runtime = {40}, .interpreter = {0, 72, 384},
     .thread = {8, 0, 56}, .cframe = {8, 0}, .frame = {8, 0, 56, 70, 72},
     .code = {128, 112, 68, 136, 192}, 40, 56, 880},
    {13, ANCHOR_ENTRY_FRAME, ATTRIBUTES_INLINE_VALUES, .runtime = {40},
     .interpreter = {64, 72, 112}, .thread = {168, 184}, .frame = {232, 240, 248, 264, 256},
     .code = {296, 280, 312, 304, 344}, 40, 56, 880},
    {14, ANCHOR_ENTRY_FRAME, ATTRIBUTES_INLINE_VALUES, .runtime = {40},
     .interpreter = {64, 72, 120}, .thread = {192, 208}, .frame = {256, 264, 272, 288, 280},
     .code = {336, 320, 352, 344, 384}, 40, 56, 880},
};

const struct python_layout *python_layout_of_version(unsigned major, unsigned minor)
{
    return major == 3 && minor - OLDEST_MINOR < COUNT_OF(layouts) ? &layouts[minor - OLDEST_MINOR]
                                                                  : NULL;
}

static uint32_t number_in_file(const struct binary *binary, uint64_t address)
{
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(binary, address, &available);
    struct cursor cursor = cursor_over(bytes, available);
    return cursor_u32(&cursor);
}

/* PY_VERSION_HEX, or 0. Py_Version came in 3.11, and PyAIter_Check in 3.10. */
static uint32_t version_of(struct binary *binary)
{
    struct symbol symbol;
    if (binary_find_own_symbol(binary, "Py_Version", &symbol))
        return number_in_file(binary, symbol.address);
    return binary_find_own_symbol(binary, "PyAIter_Check", &symbol) ? 3 << 24 | OLDEST_MINOR << 16
                                                                    : 0;
}

static void read_debug_offsets(const struct binary *binary, uint64_t runtime,
                               struct python_layout *layout)
{
    uint32_t *const listed[] = {&layout->runtime.interpreters,
                                &layout->interpreter.next,
                                &layout->interpreter.threads,
                                &layout->interpreter.gil,
                                &layout->thread.next,
                                &layout->thread.frame,
                                &layout->frame.previous,
                                &layout->frame.code,
                                &layout->frame.instruction,
                                &layout->frame.entry,
                                &layout->frame.locals,
                                &layout->code.name,
                                &layout->code.file,
                                &layout->code.first_line,
                                &layout->code.line_table,
                                &layout->code.bytecode};
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        *listed[i] = number_in_file(binary, runtime + *listed[i]);
}

struct error *python_layout_of(struct binary *binary, uint64_t runtime,
                               struct python_layout *layout)
{
    const struct binary_info *info = binary_info(binary);
    if (info->word_size != sizeof(uint64_t) || info->big_endian)
        return error_create("it is not built for a 64-bit little-endian CPU");
    uint32_t version = version_of(binary), major = version >> 24, minor = version >> 16 & 0xff;
    if (!version)
        return error_create("it is older than 3.%d", OLDEST_MINOR);
    const struct python_layout *known = python_layout_of_version(major, minor);
    if (!known)
        return error_create("it is version %u.%u, and footfall reads 3.%d to 3.%u", major, minor,
                            OLDEST_MINOR, layouts[COUNT_OF(layouts) - 1].minor);
    *layout = *known;
    if (minor < FIRST_WITH_DEBUG_OFFSETS)
        return NULL;
    if (number_in_file(binary, runtime + FREE_THREADED_FIELD))
        return error_create("it is a free-threaded build");
    read_debug_offsets(binary, runtime, layout);
    return NULL;
}
