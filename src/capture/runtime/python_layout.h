/*
 * Where CPython keeps what footfall reads, on 64-bit CPUs. From 3.13 the binary lists the offsets
 * that may change between patch releases, in _Py_DebugOffsets.
 */
#pragma once

#include "base/error.h"
#include "binary/binary.h"

/* How the frames that one call of the interpreter's loop runs are tied to the native stack. */
enum python_anchoring {
    ANCHOR_EVERY_FRAME, /* 3.10: a CFrame on the native stack for each frame */
    ANCHOR_ENTRY_FLAG,  /* 3.11: a _PyCFrame for each frame that is marked as an entry */
    ANCHOR_ENTRY_FRAME, /* from 3.12: a frame without code, itself on the native stack */
};

/* Where an instance keeps its attributes. */
enum python_attributes {
    ATTRIBUTES_IN_DICT,       /* 3.10: at its type's tp_dictoffset */
    ATTRIBUTES_BESIDE_DICT,   /* 3.11: pointers to values and to a dict lie before it */
    ATTRIBUTES_OR_DICT,       /* 3.12: one tagged pointer to either */
    ATTRIBUTES_INLINE_VALUES, /* from 3.13: the values follow it */
};

struct python_layout {
    unsigned minor;
    enum python_anchoring anchoring;
    enum python_attributes attributes;
    /* Of the two places for the GIL, one is 0: in the runtime, or a pointer in the interpreter. */
    struct {
        uint32_t interpreters, gil;
    } runtime;
    struct {
        uint32_t next, threads, gil;
    } interpreter;
    struct {
        uint32_t next, frame, cframe; /* without a `frame`, the first CFrame has it */
    } thread;
    struct {
        uint32_t previous, frame;
    } cframe;
    struct {
        uint32_t previous, code, instruction, entry, locals; /* `entry` is is_entry, or owner */
    } frame;
    struct {
        uint32_t name, file, first_line, line_table, bytecode;
    } code;
    uint32_t ascii_size, compact_size; /* of a string's header */
    uint32_t cached_keys;              /* in a heap type */
};

/* NULL for a version that is not known. From 3.13 on, it needs the binary's own offsets. */
const struct python_layout *python_layout_of_version(unsigned major, unsigned minor);

/* `runtime` is the address of _PyRuntime in the binary. */
MUST_CHECK struct error *python_layout_of(struct binary *binary, uint64_t runtime,
                                          struct python_layout *layout);
