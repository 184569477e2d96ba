"""A plugin that runs each test of the web report in Chromium, and as a slow test in Firefox."""

import json
import re

import pytest

from support.chromium import chromium
from support.firefox import firefox
from support.page import WINDOW, Page
from support.workshop import Workshop


@pytest.fixture(scope="module")
def workshop(public_folder):
    return Workshop(public_folder)


@pytest.fixture(scope="module", params=[chromium, pytest.param(firefox, marks=pytest.mark.slow)])
def driver(request):
    with request.param() as started:
        started.set_window_rect(width=WINDOW[0], height=WINDOW[1])
        yield started


def requested_addresses(driver):
    events = (json.loads(entry["message"])["message"] for entry in driver.get_log("performance"))
    return {event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"}


@pytest.fixture
def page(driver, workshop):
    """Fails a test in which the page logs an error. In Chromium, which logs requests, also one in
    which it asks for anything but itself."""
    logs_requests = driver.name != "firefox"
    driver.get("about:blank")
    driver.get_log("browser")
    if logs_requests:
        requested_addresses(driver)
    page = Page(driver, workshop)
    yield page
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []
    if logs_requests:
        addresses = requested_addresses(driver)
        assert addresses and all(re.fullmatch(r"file:.*\.html|data:.*", url) for url in addresses)
    page.resize(*WINDOW)
