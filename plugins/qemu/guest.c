#include "guest.h"

#include "qemu_api.h"
#include <dlfcn.h>
#include <string.h>

enum {
    ARM_STATUS_PLACE = 16,
    ARM_STATUS_NUMBER = 25
};

static const struct cpu_kind {
    const char *target_name, *reader_name;
    unsigned register_count, stack_pointer;
} cpu_kinds[] = {
    {"arm", "arm_cpu_gdb_read_register", 16, 13},
    {"aarch64", "aarch64_cpu_gdb_read_register", 32, 31},
    {"riscv32", "riscv_cpu_gdb_read_register", 32, 2},
    {"riscv64", "riscv_cpu_gdb_read_register", 32, 2},
    {"i386", "x86_cpu_gdb_read_register", 8, 4},
    {"x86_64", "x86_cpu_gdb_read_register", 16, 7},
};

static struct {
    const struct cpu_kind *kind;
    qemu_register_reader *read_register;
    struct glib_array *bytes[SHARED_CPU_LIMIT], *registers[SHARED_CPU_LIMIT];
} guest;

void guest_init(const char *target_name)
{
    for (size_t i = 0; i < sizeof(cpu_kinds) / sizeof(*cpu_kinds); i++)
        if (!strcmp(target_name, cpu_kinds[i].target_name)) {
            guest.kind = &cpu_kinds[i];
            guest.read_register = dlsym(RTLD_DEFAULT, guest.kind->reader_name);
        }
}

static struct glib_array *empty_bytes(unsigned cpu)
{
    if (!guest.bytes[cpu])
        guest.bytes[cpu] = g_byte_array_new();
    return g_byte_array_set_size(guest.bytes[cpu], 0);
}

bool guest_read(void *cpu, uint64_t address, void *bytes, size_t size)
{
    unsigned number = (unsigned)(uintptr_t)cpu;
    if (!qemu_plugin_read_memory_vaddr || !g_byte_array_new)
        return cpu_memory_rw_debug && qemu_get_cpu &&
               !cpu_memory_rw_debug(qemu_get_cpu((int)number), address, bytes, size, false);
    struct glib_array *read = empty_bytes(number);
    return qemu_plugin_read_memory_vaddr(address, read, size) && memcpy(bytes, read->data, size);
}

static uint64_t read_register(unsigned cpu, unsigned number)
{
    struct glib_array *read = empty_bytes(cpu), *list = guest.registers[cpu];
    uint64_t value = 0;
    if (!list)
        guest.read_register(qemu_get_cpu((int)cpu), read, (int)number);
    else if (number < list->length)
        qemu_plugin_read_register(
            *(void **)(list->data + (size_t)number * g_array_get_element_size(list)), read);
    if (read->length && read->length <= sizeof(value))
        memcpy(&value, read->data, read->length);
    return value;
}

bool guest_read_registers(unsigned cpu, bool with_stack, struct shared_registers *registers)
{
    if (!guest.kind || !g_byte_array_new ||
        !(qemu_plugin_get_registers || (guest.read_register && qemu_get_cpu)))
        return false;
    if (qemu_plugin_get_registers && !guest.registers[cpu])
        guest.registers[cpu] = qemu_plugin_get_registers();
    *registers = (struct shared_registers){0};
    for (unsigned number = 0; number < guest.kind->register_count; number++)
        registers->values[number] = read_register(cpu, number);
    if (!strcmp(guest.kind->target_name,
                "arm")) /* QEMU's list has no gap where GDB's numbers have one */
        registers->status =
            read_register(cpu, guest.registers[cpu] ? ARM_STATUS_PLACE : ARM_STATUS_NUMBER);
    /* A read of a device has effects, and until it is set the stack pointer can be anything. */
    if (with_stack)
        guest_read((void *)(uintptr_t)cpu, registers->values[guest.kind->stack_pointer],
                   registers->stack, sizeof(registers->stack));
    return true;
}
