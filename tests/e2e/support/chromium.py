"""A real browser for tests and benchmarks, which stays off the network."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--window-size=1280,860")

UNTIL_LOADED = """const done = arguments[0];
const check = () => document.getElementById("loading")?.textContent.startsWith("Opening")
    ? setTimeout(check, 5) : done();
check();"""


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not on PATH"
    return path


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    library: Any = webdriver
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = library.ChromeOptions()
        options.binary_location = program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        root_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*FLAGS, *root_flags, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        driver = library.Chrome(service=Service(program("chromedriver")), options=options)
        try:
            driver.set_script_timeout(120)
            yield driver
        finally:
            driver.quit()


def open_report(driver: Any, path: Path, fragment: str = "") -> None:
    """Loads a page afresh, and waits until it has drawn its report or given up."""
    driver.get("about:blank")
    driver.get(path.resolve().as_uri() + fragment)
    driver.execute_async_script(UNTIL_LOADED)
