/*
 * Lists that the linker gathers, so that a command, a capture or a format is one file and no
 * central table. The order of a registry is not defined.
 */
#pragma once

/* In the header of `struct name`. The bounds are weak so that a registry may be empty. */
#define REGISTRY_DECLARE(name) \
    extern const struct name *const name##_registry_begin[] __asm__("__start_registry_" #name) \
        __attribute__((weak)); \
    extern const struct name *const name##_registry_end[] __asm__("__stop_registry_" #name) \
        __attribute__((weak))

/* After the definition of `object`, a constant `struct name`. */
#define REGISTRY_ADD(name, object) \
    static const struct name *const object##_registration \
        __attribute__((used, retain, section("registry_" #name))) = &(object)

/* Declares `slot`, which points at each registered pointer in turn. */
#define registry_for_each(slot, name) \
    for (const struct name *const *(slot) = name##_registry_begin; (slot) != name##_registry_end; \
         (slot)++)
