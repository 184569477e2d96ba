"""Sampling firmware by halting it."""

import re

import pytest

from support.firmware import BOARDS, build, qemu_stub, stacks, symbols, trace_through
from support.mock_probe import mock_probe

FOREVER = "-DROUNDS=-1u"
BUSY_TIMER = (FOREVER, "-DTIMER", "-DTIMER_NS=400000", "-DBUSY_HANDLER=3000")
ICOUNT = ("-icount", "shift=4")
POSSIBLE = r"reset;main;begin(;work(;fibonacci|;copy|;twice|;(choose|halve_if_odd)(;twice)?)?)?"


def sample(footfall, address, image, rounds, *options):
    return footfall("record", "--remote", address, "--image", image, "-F", 1000, "-n", rounds,
                    *options)


def run_to_work(footfall, stub, image):
    """The limit is for when a timer strikes meanwhile, whose handler takes long to step through."""
    trace_through(footfall, stub.address, image, "--start", "work", "--stop", "fibonacci", "-d", 5)


@pytest.mark.parametrize("board", BOARDS)
def test_every_stack_is_whole_and_possible(footfall, public_folder, board):
    image = build(public_folder, board, FOREVER)
    # One instruction a block lets QEMU halt anywhere, as hardware does.
    with qemu_stub(board, image, "-S", "-singlestep") as stub:
        run_to_work(footfall, stub, image)
        result = sample(footfall, stub.address, image, 400)
    info = footfall.json("info")
    assert (info["samples"], info["truncated_stacks"]) == (400, 0)
    assert info["counters"]["halted_ns"] > 0 and re.search("halted|stopped", result.stderr)
    found = stacks(footfall)
    assert [stack for stack in found if not re.fullmatch(POSSIBLE, stack)] == []
    assert found["reset;main;begin;work;fibonacci"] > 40


@pytest.mark.parametrize("flags", [(), ("-DFLOATING_POINT",)])
def test_cortex_m_handlers_lead_to_what_they_interrupted(footfall, public_folder, flags):
    image = build(public_folder, "cortex-m", *BUSY_TIMER, *flags)
    with qemu_stub("cortex-m", image, "-S", *ICOUNT) as stub:
        run_to_work(footfall, stub, image)
        sample(footfall, stub.address, image, 300)
    handled = [stack for stack in stacks(footfall) if "timer_handler" in stack]
    assert handled and all(re.match(POSSIBLE + ";timer_handler", stack) for stack in handled)


def test_a_process_stack_that_the_stub_hides_is_not_guessed(footfall, public_folder):
    image = build(public_folder, "cortex-m", *BUSY_TIMER, "-DPROCESS_STACK")

    def without_psp(request, reply, ask):
        return reply.replace(b'"psp"', b'"xyz"')

    with qemu_stub("cortex-m", image, "-S", *ICOUNT) as stub, \
            mock_probe(stub.address, rewrite=without_psp) as probe:
        sample(footfall, probe.address, image, 300)
    handled = [stack for stack in stacks(footfall) if "timer_handler" in stack]
    assert handled and all(stack.startswith("[truncated];timer_handler") for stack in handled)


def test_cortex_m_handlers_lead_to_the_process_stack(footfall, public_folder):
    """The mock adds the register that probes have, by reading the copy that the handler keeps."""
    image = build(public_folder, "cortex-m", *BUSY_TIMER, "-DPROCESS_STACK")
    copy = symbols(image)["process_stack"]

    def with_psp(request, reply, ask):
        if request == b"p63":
            return ask(b"m%x,4" % copy)
        return reply.replace(b'"psp"', b'"xyz"').replace(
            b"</target>", b'<feature name="probe"><reg name="psp" bitsize="32" regnum="99"/>'
                          b"</feature></target>")

    with qemu_stub("cortex-m", image, "-S", *ICOUNT) as stub, \
            mock_probe(stub.address, rewrite=with_psp) as probe:
        sample(footfall, probe.address, image, 300)
        reads = sum(request.startswith(b"m") for request in probe.requests)
    # In timer_handler itself the copy may be stale, and then the mock leads to any frames at all.
    handled = [stack for stack in stacks(footfall) if stack.endswith(("on_timer", "count_tick"))]
    assert handled and all(re.match(POSSIBLE + ";timer_handler", stack) for stack in handled)
    assert reads < 3 * 300


@pytest.mark.parametrize("board", ["riscv32", "i386"])
def test_other_handlers_end_the_stack_and_say_so(footfall, public_folder, board):
    image = build(public_folder, board, *BUSY_TIMER)
    with qemu_stub(board, image, "-S", *ICOUNT) as stub:
        run_to_work(footfall, stub, image)
        sample(footfall, stub.address, image, 200)
    handled = [stack for stack in stacks(footfall) if "on_timer" in stack]
    assert handled and all(re.match(r"\[truncated\];\w+_entry;on_timer", s) for s in handled)


def test_each_cpu_is_a_thread(footfall, public_folder):
    image = build(public_folder, "riscv64", FOREVER)
    with qemu_stub("riscv64", image, "-smp", 3) as stub:
        sample(footfall, stub.address, image, 20, "--exclude-threads", "CPU 1", "--raw-stack", 64)
    assert {stack[0] for stack in footfall.folded("--by-thread")} == {"CPU 0", "CPU 2"}
    assert footfall.json("info")["samples"] == 40
    assert re.search(r"\bsp\b", footfall("samples").stdout)
