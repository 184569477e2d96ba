/*
 * The part of QEMU's plugin interface that footfall uses, in versions 1 to 7. Distributions do not
 * all ship its header. Everything is weak: it is NULL in a version that lacks it, and in the other
 * programs that the plugin is preloaded into.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak))

typedef uint64_t qemu_id;
struct qemu_block;
struct qemu_instruction;
struct qemu_scoreboard;

struct qemu_info {
    const char *target_name;
    int oldest_version, version;
    bool is_system;
    struct {
        int count, most;
    } cpus; /* only of a system */
};

/* A 64-bit counter in each CPU's entry of a scoreboard. */
struct qemu_counter {
    struct qemu_scoreboard *scoreboard;
    size_t offset;
};

enum {
    QEMU_NO_REGISTERS = 0,
    QEMU_READS_REGISTERS = 1,
    QEMU_ADD = 0,
    QEMU_READS_AND_WRITES = 3
};

typedef void qemu_hook(void);
typedef void qemu_run_hook(unsigned cpu, void *data);

EXPORTED extern int qemu_plugin_version;
EXPORTED int qemu_plugin_install(qemu_id id, const struct qemu_info *info, int count,
                                 char **arguments);

OPTIONAL void qemu_plugin_reset(qemu_id id, void (*done)(qemu_id id));
/* From version 7 these hooks do not get the id first, and all take `data`: see plugin.c. */
OPTIONAL void qemu_plugin_register_atexit_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_init_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_exit_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_resume_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_syscall_ret_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_tb_trans_cb(qemu_id id, qemu_hook *hook, void *data);
OPTIONAL void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, qemu_run_hook *hook,
                                                   int flags, void *data);
OPTIONAL void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *instruction,
                                                     qemu_run_hook *hook, int flags, void *data);
OPTIONAL void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *instruction,
                                               void (*hook)(unsigned cpu, uint32_t access,
                                                            uint64_t address, void *data),
                                               int flags, int accesses, void *data);

OPTIONAL size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
OPTIONAL uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
OPTIONAL struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block,
                                                          size_t index);
OPTIONAL size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
OPTIONAL uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
OPTIONAL void *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
OPTIONAL uint64_t qemu_plugin_hwaddr_phys_addr(const void *hardware_address);
OPTIONAL void *qemu_plugin_insn_haddr(const struct qemu_instruction *instruction);

/* One name: it gives the bytes up to version 2, and copies them from version 3. */
OPTIONAL const void *
qemu_instruction_bytes(const struct qemu_instruction *instruction) __asm__("qemu_plugin_insn_data");
typedef size_t qemu_instruction_copier(const struct qemu_instruction *instruction, void *bytes,
                                       size_t size);

/* Up to version 1. */
OPTIONAL void qemu_plugin_register_vcpu_insn_exec_inline(struct qemu_instruction *instruction,
                                                         int operation, void *counter,
                                                         uint64_t amount);

/* From version 2. */
OPTIONAL struct qemu_scoreboard *qemu_plugin_scoreboard_new(size_t entry_size);
OPTIONAL void *qemu_plugin_scoreboard_find(struct qemu_scoreboard *scoreboard, unsigned cpu);
OPTIONAL void
qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(struct qemu_instruction *instruction,
                                                    int operation, struct qemu_counter counter,
                                                    uint64_t amount);

/* GLib's GArray and GByteArray, in which QEMU hands over bytes. */
struct glib_array {
    uint8_t *data;
    unsigned length;
};

OPTIONAL struct glib_array *g_byte_array_new(void);
OPTIONAL unsigned g_array_get_element_size(struct glib_array *array);
OPTIONAL struct glib_array *g_byte_array_set_size(struct glib_array *array, unsigned size);

/* From version 2. Each item begins with its register's handle. */
OPTIONAL struct glib_array *qemu_plugin_get_registers(void);
OPTIONAL void qemu_plugin_read_register(void *handle, struct glib_array *bytes);
/* From version 4. */
OPTIONAL bool qemu_plugin_read_memory_vaddr(uint64_t address, struct glib_array *bytes,
                                            size_t size);

/* Not of the interface, but what QEMU's own GDB stub reads with. A QEMU that is built with modules
 * exports them, as those of the distributions do. */
OPTIONAL void *qemu_get_cpu(int index);
OPTIONAL int cpu_memory_rw_debug(void *cpu, uint64_t address, void *bytes, size_t size,
                                 bool writes);
typedef int qemu_register_reader(void *cpu, struct glib_array *bytes, int number);
