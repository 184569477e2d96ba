/* The running kernel, as /proc and /sys show it. Addresses are those of this boot. */
#pragma once

#include "binary/binaries.h"
#include "binary/symbols.h"

/* These give strings that the caller frees, or NULL. `module` is NULL for the kernel itself. */
char *kernel_build_id(const char *module);
char *kernel_boot_id(void);

/* The address of _stext; 0 if this user may not see addresses. */
uint64_t kernel_text_address(void);

struct kernel_module {
    char name[64];
    uint64_t address, size;
};

typedef VECTOR(struct kernel_module) kernel_module_vector;

/* Appends those whose addresses can be seen, by rising address. */
void kernel_read_modules(kernel_module_vector *modules);

/* The functions in /proc/kallsyms: the kernel's, its modules' and BPF programs. */
struct kernel_symbols;

struct kernel_symbols *kernel_symbols_read(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
/* Read on first use, and kept until binaries_sweep() finds them stale. */
struct kernel_symbols *binaries_kernel(struct binaries *binaries);
/* Starts that read on another thread, as it keeps the kernel busy for tens of milliseconds. */
void binaries_prefetch_kernel(struct binaries *binaries);

/* Whether modules have come or gone since they were read. */
bool kernel_symbols_are_stale(const struct kernel_symbols *symbols);
/* False where addresses are hidden from this user. */
bool kernel_symbols_exist(const struct kernel_symbols *symbols);
/* The address of _etext, or 0. */
uint64_t kernel_symbols_text_end(const struct kernel_symbols *symbols);
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct symbol *symbol);
