"""The call chains of tests/programs/cpu, and a check of a recording's stacks against them."""

import collections

CHAIN = ("chain", "sized", "aligned", "leaf")
LARGE = ("large",) * 3 + ("work", "leaf")
ANYTHING = "..."  # any frames that are not the program's own

# program -> scenario -> every path on which it spends time
PATHS = {
    "calls": {
        "chain": [("main", *CHAIN)],
        "family": [("main", "family", *CHAIN), ("worker", *CHAIN)],
        "edges": [("main", "edges", "tiny")],
        "callback": [("main", "callback", ANYTHING, "compare")],
        "vdso": [("main", "vdso")],
        "signals": [("main", "signals", "interrupted", ANYTHING, "handler", *CHAIN)],
        "no_return": [("main", "no_return", "finish", *CHAIN)],
    },
    "assembly": {
        "assembly": [("main", "assembly", "bare_outer", "bare_framed", "leaf"),
                     ("main", "assembly", "bare_outer", "bare_leaf")],
    },
    "coroutines": {"coroutines": [("first", "leaf"), ("second", "leaf")]},
    "fibers": {"fibers": [("first", "leaf")]},
    "deep": {
        "recursion": [("main", "recursion", *("descend",) * 3000, "work", "leaf")],
        "large_frames": [("main", "large_frames", *LARGE)],
        "other_stack": [("main", "other_stack", ANYTHING, "handler", "work", "leaf")],
        "alternate": [("main", "alternate", "left", "cross", "left_leaf"),
                      ("main", "alternate", "right", "cross", "right_leaf"),
                      ("main", "alternate", "shallow_leaf")],
        "masked": [("masked_worker", *LARGE)],
    },
}


def own_part(stack, names):
    """From the first of the program's own frames to the last, with each run of others as one."""
    frames = [frame if frame in names else ANYTHING for frame in stack]
    frames = [frame for index, frame in enumerate(frames)
              if frame != ANYTHING or (index and frames[index - 1] != ANYTHING)]
    return tuple(frames[:-1] if frames[-1:] == [ANYTHING] else frames)


def is_within(part, path, from_root):
    starts = [0] if from_root else range(len(path) - len(part) + 1)
    return any(path[start:start + len(part)] == part for start in starts)


def is_loading(stack):
    """Whether the sample is the dynamic loader's, which under emulation can be most of a run."""
    return any(frame.startswith(("_dl_start", "_dl_init", "ld-linux")) for frame in stack[:2])


def check_stacks(folded, paths, complete=0.99, outside=0.15, least=30):
    """No stack may leave the paths, every path must be seen whole, and nearly all must be complete.
    Once the program is loaded, samples on no path may make up the share `outside`."""
    names = {name for path in paths for name in path} - {ANYTHING}
    seen, cut = collections.Counter(), collections.Counter()
    for stack, count in folded.items():
        part = own_part(stack, names)
        is_cut = stack[0] == "[truncated]"
        on_a_path = any(is_within(part, path, not is_cut) for path in paths)
        assert on_a_path or part in ((), ("main",)), \
            f"{count} of a stack that never was: {stack[:12]} ... {stack[-12:]}"
        (cut if is_cut else seen)[stack[-12:] if is_cut else part] += count
    total = sum(folded.values())
    assert total >= least, f"only {total} samples"
    assert sum(seen.values()) >= complete * total, f"cut, of {total}: {cut.most_common(5)}"
    astray = {stack: count for stack, count in folded.items()
              if not own_part(stack, names) and stack[0] != "[truncated]" and not is_loading(stack)}
    assert sum(astray.values()) <= outside * total, f"on no path, of {total}: {astray}"
    if complete:
        assert all(seen[path] for path in paths), f"only {list(seen)}"
    return seen
