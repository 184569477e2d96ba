/*
 * The rows of a recording's tables. An id is a row number, and row 0 of each table that has ids is
 * a blank that stands for "none": string 0 is "", stack 0 is the empty stack. Times are nanoseconds
 * on the recording's clock. Every enum here is stored, so its values never change.
 */
#pragma once

#include "base/common.h"

typedef uint32_t string_id, module_id, process_id, thread_id, location_id, stack_id, function_id,
    frame_id;

/* Any bytes, with a NUL after the last. They do not move while the recording lives. */
struct blob {
    char *bytes;
    size_t size;
};

enum recording_mode {
    MODE_CPU = 0,
    MODE_WALL = 1,
    MODE_TRACE = 2,
    MODE_COUNT
};

enum recording_flags {
    RECORDING_NAMED = 1 << 0,       /* the spans cover every address that could be named */
    RECORDING_COUNTS_ONLY = 1 << 1, /* --counts: edges, but no order and no stacks */
    RECORDING_TAIL_ONLY = 1 << 2,   /* --last: the end of each thread's trace */
    RECORDING_IMPORTED = 1 << 3,    /* read from another tool's file; `engine` names its format */
    RECORDING_NO_TIMES = 1 << 4,    /* its samples have no times, as in folded stacks */
    RECORDING_COUNTS_IN_UNIT = 1 << 5, /* a sample's `count` is an amount in its event's unit */
    RECORDING_REPEATABLE = 1 << 6,     /* --repeatable */
};

/* Why recording stopped. A reader takes a value from a later version as unknown. */
enum recording_ending {
    ENDING_UNKNOWN = 0,     /* cut off, imported, or made by 0.1.0 */
    ENDING_COMMAND = 1,     /* the recorded command ran to its end */
    ENDING_TARGET_GONE = 2, /* what footfall attached to ended, or the target had to be let go */
    ENDING_TIME_LIMIT = 3,  /* -d, -n, --every, or a command that only set how long to record */
    ENDING_INTERRUPTED = 4, /* by a signal */
    ENDING_STOP = 5,        /* --stop or --trigger */
    ENDING_SIZE_LIMIT = 6,  /* --max-size */
    ENDING_FAILURE = 7,     /* such as a full disk; a note says which */
};

struct recording_info {
    uint8_t mode; /* enum recording_mode */
    uint8_t isa;  /* enum isa of the target; a module may differ */
    uint8_t word_size;
    uint8_t big_endian;
    uint32_t flags;
    string_id engine; /* "perf_event", "ptrace", "translate", "step", "remote", "qemu", ... */
    string_id target; /* for people: the command line, "pid 12", "the whole machine" */
    string_id host, kernel_release, footfall_version;
    string_id boot_id; /* tells whether the running kernel is the one that was recorded */
    uint64_t start_time, end_time;
    uint64_t start_date; /* start_time as nanoseconds since 1970 */
    uint8_t ending;      /* enum recording_ending */
};

/* What made samples happen. Event 0 is a real row: the only or first event. */
struct event {
    string_id name;     /* "cpu-clock", "cycles", "wall-clock" */
    string_id unit;     /* of a sample's weight: "nanoseconds", "cycles", "events" */
    uint64_t frequency; /* Hz that were asked for, or 0 */
    uint64_t period;    /* the fixed period that was asked for, or 0 */
};

/* A named number. `info` shows them all; a name that ends in _ns is a duration. */
struct counter {
    string_id name;
    uint64_t value;
};

/* Something that a reader should know about how the recording was made or what it lacks. */
struct note {
    string_id text;
};

enum module_kind {
    MODULE_FILE = 0,      /* an ELF file; addresses are those it was linked at */
    MODULE_KERNEL = 1,    /* the kernel or one of its modules */
    MODULE_MEMORY = 2,    /* an ELF image with no file, such as the vDSO; see `image` */
    MODULE_ANONYMOUS = 3, /* code that no file backs, such as a JIT's */
    MODULE_KIND_COUNT,
};

enum module_flags {
    MODULE_FILE_OFFSETS = 1 << 0, /* the file was not at hand, so addresses are offsets in it */
};

/* Module 0 holds the addresses that lie in no mapping, as they were at run time. */
struct module {
    string_id path;
    string_id build_id; /* in hexadecimal, or none */
    string_id image;    /* the bytes of a MODULE_MEMORY */
    uint8_t kind;       /* enum module_kind */
    uint8_t isa;        /* enum isa */
    uint8_t flags;
    uint64_t file_size, modified_date; /* tell files apart where there is no build id */
};

enum process_flags {
    PROCESS_EXITED = 1 << 0,   /* `wait_status` is known */
    PROCESS_REPLACED = 1 << 1, /* this row follows an exec: `parent` is the same pid before it */
    PROCESS_BEGAN_EARLIER = 1 << 2, /* than the recording; `start_time` is when it was found */
};

/* One program in one process: exec starts a new row, and new rows for its threads. */
struct process {
    uint32_t pid;
    process_id parent;
    string_id name, command_line, cgroup; /* the command line as last seen, which may be a title */
    uint32_t flags;
    uint32_t wait_status;
    uint64_t start_time, end_time; /* end_time is 0 if it outlived the recording */
    string_id program;             /* the executable's path, or none */
    string_id arguments;           /* as first seen, each ending in a NUL; or none */
};

/* A thread, or one CPU of a remote target. */
struct thread {
    process_id process;
    uint32_t tid;
    string_id name;                /* the last that it had */
    uint64_t start_time, end_time; /* as for a process */
    uint32_t number;               /* as a debugger numbers it, or 0 */
};

struct mapping {
    process_id process; /* none for the kernel, which every process has */
    module_id module;
    uint64_t start, end; /* at run time */
    uint64_t bias;       /* an address at run time, less the same address in the module */
    uint64_t file_offset;
    uint64_t start_time, end_time; /* as for a process */
};

enum location_kind {
    LOCATION_EXACT = 0,  /* the address of an instruction */
    LOCATION_RETURN = 1, /* a return address: it is named by the byte before it, in the call */
    LOCATION_NAMED = 2,  /* it has no address: `address` is a frame_id */
    LOCATION_KIND_COUNT,
};

/* A place in code. It is relative to its module, so all processes share it. */
struct location {
    module_id module;
    uint8_t kind; /* enum location_kind */
    uint64_t address;
};

/* An address inside the instruction that a location stands for. */
static inline uint64_t location_instruction(const struct location *location)
{
    return location->address - (location->kind == LOCATION_RETURN);
}

/* Stacks form a tree: each is its caller's stack and one more location. */
struct stack {
    stack_id caller;
    location_id location;
};

enum function_flags {
    FUNCTION_NO_SYMBOL = 1 << 0, /* named by module and address, as in liblzma.so.5+0x15ae0 */
    FUNCTION_MARKER = 1 << 1,    /* not code: [truncated], [not observed] */
    FUNCTION_GLOBAL = 1 << 2,    /* the debug information says that its name is unique */
    FUNCTION_LOCAL = 1 << 3,     /* it says that it is not: the function is static, or the like */
};

/* One copy of a function: inlined, out of line, or a part that the compiler split off. See
 * function_identity.h for which rows are the same function. */
struct function {
    string_id name;         /* demangled */
    string_id linkage_name; /* or none if it is the same */
    module_id module;
    string_id file; /* where it is declared */
    uint32_t line;
    uint32_t flags;
    uint64_t address, size; /* in the module; both 0 for an inlined copy */
    string_id source_name;  /* what the debug information calls it, or none if that is `name` */
};

/* Whether a location is in the function's own range, so that an offset from its start means
 * something. The cold part of a function is not. */
static inline bool function_holds(const struct function *function, const struct location *location)
{
    return location->kind != LOCATION_NAMED &&
           location_instruction(location) - function->address < function->size;
}

/* A line of a function. Inlining makes a chain of them for one address. */
struct frame {
    function_id function;
    string_id file;
    uint32_t line;
    frame_id inlined_into; /* the frame of the call that was inlined, or none */
};

/* The name of each address in [start, start + size) of a module. Spans do not overlap. */
struct span {
    module_id module;
    frame_id frame; /* the innermost */
    uint64_t start, size;
};

/* The text that a source file had when its binary was built. */
struct source_digest {
    string_id path;
    string_id digest; /* MD5 */
};

/* What coverage needs of one of the user's binaries: see binary/source/code_map.h. */
struct kept_code_map {
    module_id module;
    string_id map;
};

/* And of one of their source files: see binary/outline/outline.h. */
struct kept_outline {
    string_id path, outline;
};

enum thread_state {
    STATE_RUNNING = 0,
    STATE_RUNNABLE = 1,
    STATE_BLOCKED = 2,
    STATE_COUNT
};

enum sample_flags {
    SAMPLE_ESTIMATED = 1 << 0, /* the stack was seen at a neighbouring moment, not at this one */
    SAMPLE_IN_KERNEL = 1 << 1,
    SAMPLE_HAS_CPU = 1 << 2,
};

struct sample {
    uint64_t time;
    uint64_t weight; /* in the event's unit, for all `count` samples together */
    uint64_t count;  /* how many like samples this row stands for, from `time` on; usually 1 */
    thread_id thread;
    stack_id stack;
    stack_id native_stack; /* the same with an interpreter's own frames, or none */
    string_id system_call; /* its name, or none */
    string_id cause;       /* what a blocked thread waits for, or none */
    string_id holder;      /* who holds that lock, or none */
    thread_id held_by;     /* the holder's row, or none */
    uint32_t raw;          /* a row of `raws`, or 0 */
    uint16_t cpu;
    uint16_t event;
    uint8_t state; /* enum thread_state */
    uint8_t end;   /* enum stack_end */
    uint8_t flags;
};

enum crash_flags {
    CRASH_HAS_ADDRESS = 1 << 0,
};

/* A signal that ended a process, or a fault that stopped firmware. A capture adds one where it
 * knows more than a process's `wait_status` says. */
struct crash {
    thread_id thread; /* the one that faulted */
    uint32_t signal;  /* as Linux numbers them, or 0 */
    int32_t code;     /* the signal's si_code, or 0 */
    string_id name;   /* without a signal: "HardFault", "illegal instruction trap" */
    string_id cause;  /* what `code` cannot say, such as "precise data bus error"; or none */
    stack_id stack;   /* from the faulting instruction; or none: where the thread's trace ends */
    uint8_t end;      /* enum stack_end of `stack` */
    uint8_t flags;
    uint64_t address; /* that could not be accessed, at run time */
    uint64_t time;
};

/* The weight of `count` of the samples that a row stands for. */
static inline uint64_t sample_weight_of(const struct sample *sample, uint64_t count)
{
    return count == sample->count ? sample->weight : sample->weight / sample->count * count;
}

/* --wakers: what ended a wait in which a thread was sampled. */
struct wakeup {
    uint64_t since, time; /* of the thread's first and last sample in that wait */
    thread_id thread;
    thread_id waker; /* or none, if it is not a recorded thread */
    string_id name;  /* of the waker: "parser (4711)", "timer", "device" */
    stack_id stack;  /* of the waker */
    uint8_t end;     /* enum stack_end */
};
