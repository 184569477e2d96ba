"""The Latency panel of the terminal and of the page."""

import pytest

from support.running import BUILD
from support.terminal import terminal_running

pytest_plugins = ["support.page_fixtures"]


@pytest.fixture
def slowest(footfall, compiled):
    server = compiled("latency/server.c", "-O2", "-pthread")
    footfall("record", "--trace", "--timed", "handle_request", server, "lock", 200)
    return footfall.json("latency")["functions"][0]["slowest"][0]


def test_the_terminal_narrows_to_a_call(folder, slowest):
    with terminal_running([BUILD / "footfall", "view"], folder, columns=150) as terminal:
        terminal.expect("5 Latency")
        terminal.press("5")
        terminal.expect("handle_request: 200 calls")
        terminal.expect("futex system call in look_up")
        terminal.type("/key=123")
        terminal.press("Enter")
        terminal.press("Enter")
        terminal.press("1")
        terminal.expect(rf"{slowest['instructions']:,} instructions of .*in call 124",
                        absent="hold_lock")


def test_the_page_narrows_to_bars_and_calls(page, footfall, folder, slowest):
    page.open(folder / "footfall.rec", fragment="#tab=latency")
    assert "futex system call" in page.text(".latency")
    page.find(".latency-call").click()
    assert page.selected_count() == slowest["instructions"]
    page.click("Functions")
    names = {cell for row in page.rows("Functions") for cell in row}
    assert "look_up" in names and "hold_lock" not in names
    page.click("Latency")
    total = 0
    for bar in page.driver.find_elements("css selector", ".latency-bar:enabled"):
        bar.click()
        total += page.selected_count()
    assert total == sum(footfall.folded("--focus", "^handle_request$").values())
