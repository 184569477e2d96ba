"""Firefox under Selenium. Debian has no geckodriver, so this speaks Firefox's own Marionette
protocol, whose commands are WebDriver's under other names."""

import contextlib
import json
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from selenium import webdriver

from support.chromium import program
from support.running import wait_until

PREFERENCES = {
    "marionette.port": 0,  # any that is free, on the loopback interface
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}

COMMANDS = {
    "actions": "PerformActions", "clickElement": "ElementClick", "findElement": "FindElement",
    "findElements": "FindElements", "get": "Navigate", "getCurrentUrl": "GetCurrentURL",
    "getElementRect": "GetElementRect", "getElementText": "GetElementText",
    "getElementValueOfCssProperty": "GetElementCSSValue", "goBack": "Back", "goForward": "Forward",
    "newSession": "NewSession", "refresh": "Refresh", "screenshot": "TakeScreenshot",
    "setWindowRect": "SetWindowRect", "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript",
}

TAKE_ERRORS = """const errors = Services.console.getMessageArray().filter((entry) =>
    entry instanceof Ci.nsIScriptError && !entry.flags && entry.sourceName.startsWith("file:"));
Services.console.reset();
return errors.map(({ message }) => ({ level: "SEVERE", message }));"""


class Marionette:
    """Takes the place of Selenium's HTTP connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rwb")
        self.receive()  # its greeting

    def receive(self) -> Any:
        digits = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            digits += byte
        return json.loads(self.stream.read(int(digits)))

    def call(self, name: str, parameters: dict[str, Any]) -> Any:
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result["value"] if isinstance(result, dict) and [*result] == ["value"] else result

    def run_privileged(self, script: str, *arguments: Any) -> Any:
        self.call("Marionette:SetContext", {"value": "chrome"})
        result = self.call("WebDriver:ExecuteScript", {"script": script, "args": arguments})
        self.call("Marionette:SetContext", {"value": "content"})
        return result

    def set_preference(self, name: str, value: int) -> None:
        self.run_privileged("Services.prefs.setIntPref(...arguments)", name, value)

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if command == "getLog":
            return {"value": self.run_privileged(TAKE_ERRORS)}
        if command == "newSession":
            parameters = {}
        return {"value": self.call(f"WebDriver:{COMMANDS[command]}", parameters)}


@contextlib.contextmanager
def firefox() -> Iterator[Any]:
    library: Any = webdriver
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        (Path(profile) / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        port_file = Path(profile) / "MarionetteActivePort"
        command = [program("firefox-esr"), "--headless", "--marionette", "--no-remote",
                   "--remote-allow-system-access", "--profile", profile]
        environment = {"HOME": profile, "MOZ_HEADLESS_WIDTH": "1920", "MOZ_HEADLESS_HEIGHT": "1080"}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as browser:
            try:
                port = wait_until(lambda: port_file.exists() and port_file.read_text(),
                                  "Firefox to listen", 120)
                with socket.create_connection(("127.0.0.1", int(port)), timeout=120) as connection:
                    yield library.Remote(Marionette(connection), options=library.FirefoxOptions())
            finally:
                browser.kill()
