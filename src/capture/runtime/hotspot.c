#include "capture/runtime/hotspot.h"

#include "base/memory.h"
#include "base/text.h"
#include "capture/runtime/followed_rules.h"
#include "capture/runtime/hotspot_names.h"
#include <string.h>

enum {
    WORD = 8,
    HEAP_LIMIT = 8,
    FREE_SEGMENT = 0xff,
    SEGMENT_HOP_LIMIT = 1 << 12,
    SENDER_SLOT = -1 * WORD, /* of an interpreted frame, from its frame pointer */
    METHOD_SLOT = -3 * WORD,
    ENTRY_REACH = 1 << 16, /* how far a method's arguments and locals can move the stack pointer */
    /* DWARF's numbers. */
    RAX = 0,
    RBP = 6,
    RSP = 7,
    R13 = 13,
};

enum blob_kind {
    BLOB_STUB,
    BLOB_FRAMELESS, /* it only passes a call on */
    BLOB_INTERPRETER,
    BLOB_METHOD
};

struct code_blob {
    uint64_t address;
    enum blob_kind kind;
    char name[64];
};

struct hotspot {
    struct runtime runtime; /* first, so that the rest can be found */
    struct hotspot_layout layout;
    struct hotspot_names names;
    struct followed_rules followed;
};

static bool recognizes(struct binary *binary)
{
    return !strcmp(binary_soname(binary), "libjvm.so");
}

static void close_hotspot(struct runtime *runtime)
{
    memory_cache_deinit(&runtime->memory);
    hotspot_names_deinit(&((struct hotspot *)runtime)->names);
    followed_rules_deinit(&((struct hotspot *)runtime)->followed);
    free(runtime);
}

static struct error *open_hotspot(const struct runtime_site *site, struct runtime **runtime)
{
    AUTO(memory_cache_deinit) struct memory_cache memory = {site->gather};
    memory_cache_refresh(&memory, site->tid);
    struct hotspot_layout layout;
    TRY(hotspot_layout_read(site, &memory, &layout));
    if (layout.heaps)
        *runtime = hotspot_create(site->gather, &layout);
    return NULL;
}

static uint64_t word_at(struct hotspot *jvm, uint64_t address)
{
    return memory_cache_word(&jvm->runtime.memory, address);
}

static int32_t int_at(struct hotspot *jvm, uint64_t address)
{
    return (int32_t)memory_cache_number(&jvm->runtime.memory, address, sizeof(int32_t));
}

/* A heap's map has a byte for each segment: how many segments back its block begins, at least. */
static uint64_t blob_in_heap(struct hotspot *jvm, uint64_t heap, uint64_t pc)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t low = word_at(jvm, heap + layout->heap_memory + layout->space_low);
    if (pc < low || pc >= word_at(jvm, heap + layout->heap_memory + layout->space_high))
        return 0;
    uint64_t map = word_at(jvm, heap + layout->heap_map + layout->space_low);
    unsigned shift = (unsigned)int_at(jvm, heap + layout->heap_segment_shift) % 32;
    uint64_t segment = (pc - low) >> shift, back = 0;
    for (unsigned hops = 0; (back = memory_cache_number(&jvm->runtime.memory, map + segment, 1));
         hops++) {
        if (back == FREE_SEGMENT || back > segment || hops == SEGMENT_HOP_LIMIT)
            return 0;
        segment -= back;
    }
    uint64_t block = low + (segment << shift);
    return memory_cache_number(&jvm->runtime.memory, block + layout->block_used, 1)
               ? block + layout->block_size
               : 0;
}

static enum blob_kind kind_of(const char *name)
{
    if (text_ends_with(name, "nmethod"))
        return BLOB_METHOD;
    if (!strcmp(name, "Interpreter"))
        return BLOB_INTERPRETER;
    bool passes_on =
        strstr(name, "adapters") || strstr(name, "vtable") || strstr(name, "InlineCache");
    return passes_on ? BLOB_FRAMELESS : BLOB_STUB;
}

static bool find_blob(struct hotspot *jvm, uint64_t pc, struct code_blob *blob)
{
    struct memory_cache *memory = &jvm->runtime.memory;
    memory->failed = false;
    uint64_t heaps = word_at(jvm, jvm->layout.heaps);
    uint64_t data = word_at(jvm, heaps + jvm->layout.array_data);
    int32_t count = MIN(int_at(jvm, heaps + jvm->layout.array_length), HEAP_LIMIT);
    blob->address = 0;
    for (int64_t i = 0; i < count && !blob->address; i++)
        blob->address = blob_in_heap(jvm, word_at(jvm, data + (uint64_t)(i * WORD)), pc);
    if (!blob->address)
        return false;
    memory_cache_string(memory, word_at(jvm, blob->address + jvm->layout.blob_name), blob->name,
                        sizeof(blob->name));
    blob->kind = kind_of(blob->name);
    return !memory->failed;
}

static bool is_generated(struct hotspot *jvm, uint64_t address)
{
    return find_blob(jvm, address, &(struct code_blob){0});
}

/* During a call, the return address is on top of the stack, or was popped to move arguments. */
static void rule_without_frame(struct hotspot *jvm, struct frame_state *state,
                               struct frame_rule *rule)
{
    uint64_t top = 0;
    bool is_popped =
        frame_read_word(state, state->registers.values[RSP], &top) && !is_generated(jvm, top);
    rule->cfa = term_of(TERM_VALUE, RSP, is_popped ? 0 : WORD);
    rule->pc = is_popped ? term_of(TERM_VALUE, RAX, 0) : term_of(TERM_STORED, RSP, 0);
}

/* r13 is the caller's stack pointer until a method's frame is built, then points at bytecode. */
static bool is_entering_method(const struct registers *registers)
{
    return registers->known >> R13 & 1 &&
           registers->values[R13] - registers->values[RSP] < ENTRY_REACH;
}

static void interpreter_rule(struct hotspot *jvm, struct frame_state *state, bool is_return,
                             struct frame_rule *rule)
{
    const uint64_t *values = state->registers.values;
    bool entering = !is_return && is_entering_method(&state->registers);
    if (entering && (values[RBP] < values[RSP] || values[RBP] >= values[R13])) {
        rule_without_frame(jvm, state, rule);
    } else {
        rule->pc = term_of(TERM_STORED, RBP, WORD);
        rule_change(rule, RBP, term_of(TERM_STORED, RBP, 0));
    }
    rule->cfa = entering ? term_of(TERM_VALUE, R13, 0) : term_of(TERM_STORED, RBP, SENDER_SLOT);
}

static uint64_t code_begin(struct hotspot *jvm, const struct code_blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    return layout->blob_code_begin
               ? word_at(jvm, blob->address + layout->blob_code_begin)
               : blob->address + (uint64_t)int_at(jvm, blob->address + layout->blob_code_offset);
}

static int64_t frame_size(struct hotspot *jvm, const struct code_blob *blob)
{
    return (int64_t)int_at(jvm, blob->address + jvm->layout.blob_frame_size) * WORD;
}

/* Where the frame begins to be built. Before that, a method only checks its receiver's class. */
static uint64_t frame_entry(struct hotspot *jvm, const struct code_blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    if (layout->nmethod_verified_entry)
        return word_at(jvm, blob->address + layout->nmethod_verified_entry);
    return code_begin(jvm, blob) +
           (uint16_t)int_at(jvm, blob->address + layout->nmethod_verified_offset);
}

/* A frame has its stated size only at calls. A thread can be interrupted while it builds or undoes
 * one, or in the JVM's hand-written code for strings, which pushes registers. */
static bool interrupted_method_rule(struct hotspot *jvm, const struct code_blob *blob,
                                    struct frame_state *state, struct frame_rule *rule)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t pc = state->registers.pc;
    struct generated_function function = {
        .version = (uint32_t)int_at(jvm, blob->address + layout->nmethod_compile_id),
        .range = {blob->address,
                  blob->address + (uint64_t)int_at(jvm, blob->address + layout->nmethod_stubs)},
        .entry = frame_entry(jvm, blob),
    };
    if (pc <= function.entry || pc >= function.range.end) {
        rule_without_frame(jvm, state, rule);
        return true;
    }
    int32_t field = int_at(jvm, blob->address + layout->blob_frame_complete);
    int64_t complete = layout->frame_complete_is_short ? (int16_t)field : field;
    if (pc >= code_begin(jvm, blob) + (uint64_t)complete)
        function.frame_size = frame_size(jvm, blob);
    return followed_rules_find(&jvm->followed, &jvm->runtime.memory, &function, state, rule);
}

/* A stub with no stated size is one of many in its blob. Most keep a frame pointer, but those for
 * ciphers and digests compute in that register. */
static bool interrupted_stub_rule(struct hotspot *jvm, const struct code_blob *blob,
                                  struct frame_state *state, struct frame_rule *rule)
{
    const uint64_t *values = state->registers.values;
    struct generated_function function = {.range = {0, UINT64_MAX}};
    if (frame_size(jvm, blob) > 0)
        function.entry = code_begin(jvm, blob);
    else if (values[RBP] - values[RSP] < ENTRY_REACH)
        return false;
    return followed_rules_find(&jvm->followed, &jvm->runtime.memory, &function, state, rule);
}

static bool find_rule(struct runtime *runtime, struct frame_state *state, bool is_return,
                      struct frame_rule *rule)
{
    struct hotspot *jvm = (struct hotspot *)runtime;
    struct code_blob blob;
    if (!find_blob(jvm, state->registers.pc - is_return, &blob))
        return false;
    if (blob.kind == BLOB_INTERPRETER) {
        interpreter_rule(jvm, state, is_return, rule);
        return true;
    }
    if (blob.kind == BLOB_FRAMELESS && !is_return) {
        rule_without_frame(jvm, state, rule);
        return true;
    }
    if (!is_return && (blob.kind == BLOB_METHOD ? interrupted_method_rule(jvm, &blob, state, rule)
                                                : interrupted_stub_rule(jvm, &blob, state, rule)))
        return true;
    int64_t size = frame_size(jvm, &blob);
    if (size <= 0) /* such stubs keep a frame pointer */
        return false;
    rule->changed_count = 0;
    rule->cfa = term_of(TERM_VALUE, RSP, size);
    rule->pc = term_of(TERM_STORED, BASE_CFA, -WORD);
    rule_change(rule, RBP, term_of(TERM_STORED, BASE_CFA, -2 * (int64_t)WORD));
    return true;
}

static uint64_t interpreted_method(const struct unwind_input *input,
                                   const struct unwind_frame *frame)
{
    struct frame_state state = {input, .word_mask = UINT64_MAX};
    uint64_t method = 0;
    if (frame->is_return || !is_entering_method(&input->registers))
        frame_read_word(&state, frame->frame_pointer + (uint64_t)METHOD_SLOT, &method);
    return method;
}

static const struct runtime_function *function_of(struct runtime *runtime,
                                                  const struct unwind_input *input,
                                                  const struct unwind_frame *frame)
{
    struct hotspot *jvm = (struct hotspot *)runtime;
    struct code_blob blob;
    if (!find_blob(jvm, frame->pc - frame->is_return, &blob))
        return NULL;
    uint64_t method = blob.kind == BLOB_METHOD
                          ? word_at(jvm, blob.address + jvm->layout.nmethod_method)
                      : blob.kind == BLOB_INTERPRETER ? interpreted_method(input, frame)
                                                      : 0;
    const struct runtime_function *function =
        method ? hotspot_name_method(&jvm->names, &runtime->memory, &jvm->layout, method) : NULL;
    return function ? function : hotspot_name_stub(&jvm->names, blob.name);
}

static const struct runtime_kind hotspot_runtime = {
    .name = "Java",
    .recognizes = recognizes,
    .open = open_hotspot,
    .close = close_hotspot,
    .find_rule = find_rule,
    .function_of = function_of,
};
REGISTRY_ADD(runtime_kind, hotspot_runtime);

struct runtime *hotspot_create(memory_gatherer *gather, const struct hotspot_layout *layout)
{
    struct hotspot *jvm = MEMORY_NEW(struct hotspot);
    *jvm = (struct hotspot){{&hotspot_runtime, {gather, .outlives_process = true}}, *layout};
    return &jvm->runtime;
}
