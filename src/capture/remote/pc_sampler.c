#include "capture/remote/pc_sampler.h"

#define DWT_PCSR UINT64_C(0xe000101c)
#define DEMCR UINT64_C(0xe000edfc)
#define DEMCR_TRCENA (UINT32_C(1) << 24)
/* The core is halted, in reset or in code hidden from a debugger. Some also say it in sleep. */
#define NO_SAMPLE UINT32_MAX

static struct error *read_word(struct stub *stub, uint64_t address, uint32_t *word)
{
    size_t size = 0;
    TRY(stub_read_memory(stub, address, word, sizeof(*word), &size));
    return size == sizeof(*word)
               ? NULL
               : error_remedy(error_create("the stub does not read memory while the core runs"),
                              "leave out --no-halt");
}

static struct error *switch_unit(struct pc_sampler *sampler, bool on)
{
    uint32_t control = 0;
    TRY(read_word(&sampler->target->stub, DEMCR, &control));
    if (!!(control & DEMCR_TRCENA) == on)
        return NULL;
    sampler->enabled_unit = on;
    control ^= DEMCR_TRCENA;
    return stub_write_memory(&sampler->target->stub, DEMCR, &control, sizeof(control));
}

struct error *pc_sampler_begin(struct pc_sampler *sampler, struct remote_target *target)
{
    *sampler = (struct pc_sampler){.target = target};
    uint32_t pc = 0;
    TRY(switch_unit(sampler, true));
    TRY(read_word(&target->stub, DWT_PCSR, &pc));
    if (!pc)
        return error_remedy(error_create("this Cortex-M has no DWT_PCSR register to sample"),
                            "leave out --no-halt");
    struct tracked_thread *thread =
        tracker_thread(target->images.tracker, target->images.process->pid, remote_tid(0), 0);
    tracker_rename(target->images.tracker, thread, "CPU 0");
    sampler->thread = thread->id;
    recording_add_note(
        target->session->recording,
        "--no-halt reads only the program counter, so there are no callers or tasks");
    return NULL;
}

struct error *pc_sampler_end(struct pc_sampler *sampler)
{
    return sampler->enabled_unit && !sampler->target->stub.wire.broken ? switch_unit(sampler, false)
                                                                       : NULL;
}

struct error *pc_sampler_take(struct pc_sampler *sampler, struct sample sample)
{
    const struct images *images = &sampler->target->images;
    struct recording *recording = sampler->target->session->recording;
    uint32_t pc = 0;
    TRY(read_word(&sampler->target->stub, DWT_PCSR, &pc));
    sample.thread = sampler->thread;
    sample.end = pc == NO_SAMPLE ? STACK_NOT_OBSERVED : STACK_NO_REGISTER;
    if (pc != NO_SAMPLE)
        sample.stack = recording_intern_stack(
            recording, 0,
            tracker_locate(images->tracker, images->process, pc & ~1U, LOCATION_EXACT));
    recording_add_sample(recording, &sample);
    return NULL;
}
