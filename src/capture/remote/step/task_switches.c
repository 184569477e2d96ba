#include "capture/remote/step/task_switches.h"

#include "base/clock.h"
#include "capture/remote/cortex_m.h"

void task_switches_init(struct task_switches *switches, struct remote_target *target,
                        struct flow *flow)
{
    *switches = (struct task_switches){
        target, .tasks = {flow, &target->images, &target->sites, .is_stepped = true}};
}

void task_switches_deinit(struct task_switches *switches)
{
    tasks_deinit(&switches->tasks);
}

static void take_registers(const struct task_switches *switches, struct stepped_cpu *cpu,
                           const struct register_file *registers)
{
    const struct remote_target *target = switches->target;
    cpu->stack_pointer = registers->values[target->stub.layout.arch->stack_pointer];
    cpu->is_in_handler =
        target->images.is_cortex_m && cortex_m_exception_number(registers->values[ROLE_STATUS]);
}

static struct error *name_task(struct task_switches *switches, const struct stepped_cpu *cpu)
{
    char name[TASK_NAME_SIZE];
    uint64_t task = 0;
    TRY(remote_target_read_task(switches->target, cpu->index, &task, name));
    cpu->task->is_cpu &= !task;
    task_set_name(cpu->task, name);
    return NULL;
}

struct error *task_switches_add_cpu(struct task_switches *switches, struct stepped_cpu *cpu,
                                    struct flow_thread *thread,
                                    const struct register_file *registers)
{
    *cpu = (struct stepped_cpu){.index = (unsigned)switches->tasks.list.count};
    cpu->task = tasks_add_cpu(&switches->tasks, thread);
    take_registers(switches, cpu, registers);
    return name_task(switches, cpu);
}

static struct error *switch_task(struct task_switches *switches, struct stepped_cpu *cpu,
                                 uint64_t key, const struct remote_instruction *from,
                                 const struct remote_instruction *to)
{
    struct task *before = cpu->task;
    cpu->is_switching = false;
    cpu->task = tasks_switch(&switches->tasks, before, key, from->block, to->block, clock_now());
    return cpu->task == before || cpu->task->is_cpu ? NULL : name_task(switches, cpu);
}

/* Whether the step went into a handler, or may have. A key too many does no harm. */
static bool may_be_interrupted(const struct task_switches *switches,
                               const struct remote_instruction *from,
                               const struct remote_instruction *to, uint8_t site)
{
    if (switches->target->images.is_cortex_m || remote_instruction_leads_to(from, to->address))
        return false;
    if (from->decoded.kind != INSTRUCTION_RETURN &&
        from->decoded.kind != INSTRUCTION_EXCEPTION_RETURN && !site)
        return true;
    struct flow_step step = flow_describe_step(switches->tasks.flow, from->block, to->block);
    return step.is_handler ||
           switch_site_at(&switches->target->sites, to->address).flags & SITE_TRAP_ENTRY ||
           (from->decoded.kind == INSTRUCTION_RETURN && !site && !step.follows_call &&
            step.function);
}

/* A kernel's processes have their stacks at the same addresses, so there the page tables count. */
static struct error *find_key(const struct task_switches *switches, uint64_t id,
                              const struct remote_instruction *at, struct register_file *registers,
                              uint64_t *key)
{
    struct remote_target *target = switches->target;
    if (target->images.is_cortex_m || (at->is_in_image && !at->is_in_overlay))
        return NULL;
    TRY(stub_read_register(&target->stub, id, ROLE_PAGE_TABLE, registers));
    *key = hash_pair(*key, register_file_has(registers, ROLE_PAGE_TABLE)
                               ? registers->values[ROLE_PAGE_TABLE]
                               : at->overlay);
    return NULL;
}

struct error *task_switches_observe(struct task_switches *switches, struct stepped_cpu *cpu,
                                    uint64_t id, const struct remote_instruction *from,
                                    const struct remote_instruction *to,
                                    struct register_file *registers)
{
    const struct stepped_cpu before = *cpu;
    struct task *task = cpu->task;
    enum instruction_kind kind = from->decoded.kind;
    uint8_t site =
        switch_site_at(&switches->target->sites, from->address).flags & (SITE_RESUME | SITE_START);
    take_registers(switches, cpu, registers);
    if (task->unnamed_for)
        tasks_seek_entry(&switches->tasks, task, from->block, to->block);

    if ((cpu->is_in_handler && !before.is_in_handler) ||
        may_be_interrupted(switches, from, to, site)) {
        uint64_t key = before.stack_pointer;
        TRY(find_key(switches, id, from, registers, &key));
        task_save(task, key);
        return NULL;
    }
    if (before.is_in_handler && !cpu->is_in_handler)
        return task_restore(task, cpu->stack_pointer)
                   ? NULL
                   : switch_task(switches, cpu, cpu->stack_pointer, from, to);
    if (!trace_kind_branches(kind) || to->address == remote_instruction_end(from))
        return NULL;
    if (site == SITE_START && !cpu->is_in_handler)
        return switch_task(switches, cpu, 0, from, to);
    if (kind == INSTRUCTION_CALL) {
        task_save(task, before.stack_pointer);
        return NULL;
    }
    if (!instruction_goes_anywhere(&from->decoded)) {
        cpu->is_switching |= site != 0;
        return NULL;
    }
    uint64_t key = cpu->stack_pointer;
    if (kind == INSTRUCTION_EXCEPTION_RETURN)
        TRY(find_key(switches, id, to, registers, &key));
    if ((kind == INSTRUCTION_JUMP && !site) || task_restore(task, key) || cpu->is_in_handler)
        return NULL;
    return site || cpu->is_switching ? switch_task(switches, cpu, key, from, to) : NULL;
}
