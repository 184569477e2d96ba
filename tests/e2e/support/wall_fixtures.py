"""A plugin for the tests of --wall."""

import pytest

from support.running import Footfall, as_ordinary_user


@pytest.fixture
def recorder(public_program, folder, compiled):
    """recorder("denied") is footfall as an ordinary user in a sandbox that forbids perf_event."""

    def make(way):
        if way == "root":
            return Footfall(public_program, folder)
        if way == "user":
            return Footfall(public_program, folder, **as_ordinary_user())
        script = folder / f"footfall-{way}"
        denied = {"denied": "perf", "sealed": "all"}[way]
        script.write_text(
            f'#!/bin/sh\nexec {compiled("wall/deny.c")} {denied} {public_program} "$@"\n')
        script.chmod(0o755)
        return Footfall(script, folder, **as_ordinary_user())

    return make
