#include "arch/system_calls.h"

static const char *const native_names[] = {
#include "src/arch/system_calls_native.h"
};

static const char *const i386_names[] = {
#if defined(__x86_64__)
#include "src/arch/system_calls_i386.h"
#else
    NULL,
#endif
};

const char *system_call_name(enum isa isa, int64_t number)
{
    if (isa == ISA_I386)
        return (uint64_t)number < COUNT_OF(i386_names) ? i386_names[number] : NULL;
    return isa != ISA_ARM && (uint64_t)number < COUNT_OF(native_names) ? native_names[number]
                                                                       : NULL;
}
