"""What a user can do and see in the web report."""

import base64
import json
import re
import zlib
from urllib.parse import parse_qs, urlsplit

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support.chromium import open_report
from support.running import wait_until

WINDOW = (1800, 900)  # room for every column

# Scrolls through a table, since only the rows in sight exist.
ALL_ROWS = """const [selector, done] = arguments, table = document.querySelector(selector);
const rows = [];
(async () => {
    for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
        table.scrollTop = top;
        table.dispatchEvent(new Event("scroll"));
        await new Promise((drawn) => queueMicrotask(drawn));
        for (const row of table.querySelectorAll(".rows .row"))
            rows[row.ariaRowIndex - 1] = [Number(row.ariaLevel), row.ariaExpanded !== "false",
                                          ...[...row.children].map((cell) => cell.textContent)];
    }
    done(rows);
})();"""


def packed_bytes(path):
    text = re.search(r'<script id="report"[^>]*>(.*)</script>', path.read_text())[1]
    return zlib.decompress(base64.b64decode(text))


def number(text):
    return int(text.replace(",", "") or 0)


def name_in_json(label):
    """Without the file that tells a function from its namesakes, which JSON gives apart."""
    return re.sub(r" \(\S+\.[chS]\)$", "", label)


class Page:
    def __init__(self, driver, workshop):
        self.driver = driver
        self.workshop = workshop

    def open(self, recording, *options, fragment=""):
        path = recording.with_name(f"{recording.name}{options[0] if options else ''}.html")
        if not path.exists() or path.stat().st_mtime < recording.stat().st_mtime:
            self.workshop.footfall("export", "-o", path, *options, recording)
        open_report(self.driver, path, fragment)
        self.path = path
        return path

    def go(self, fragment):
        """Changes the view as a link would, without loading the page again."""
        self.driver.execute_async_script(
            "const [hash, done] = arguments;"
            "history.replaceState(null, '', '#-');"
            "addEventListener('hashchange', () => done(), {once: true});"
            "location.hash = hash", fragment)

    def reload(self):
        open_report(self.driver, self.path, "#" + urlsplit(self.driver.current_url).fragment)

    def resize(self, width, height=WINDOW[1]):
        self.driver.set_window_rect(width=width, height=height)
        wait_until(lambda: self.driver.execute_script("return innerWidth") == width, "the window")

    def prefer_colour_scheme(self, scheme):
        if self.driver.name == "firefox":
            self.driver.command_executor.set_preference(
                "layout.css.prefers-color-scheme.content-override", ["dark", "light"].index(scheme))
        else:
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
                "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def number_of(self, kind, name):
        """What the page's address calls one of its "functions" or "threads"."""
        report = json.loads(packed_bytes(self.path).partition(b"\0")[0])
        return [each["name"] for each in report[kind]].index(name)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.driver.execute_script(
            "return document.querySelector(arguments[0]).textContent", selector)

    def click(self, label):
        self.driver.find_element(By.XPATH, f"//button[.='{label}']").click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def rows(self, label, only=""):
        """The cells of the rows in sight, in the table of that label."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.children].map((cell) => cell.textContent))",
            f"[aria-label='{label}'] .rows .row{only}")

    def all_rows(self, label):
        """Each as its level in a tree, whether all its children are shown, and its cells."""
        return self.driver.execute_async_script(ALL_ROWS, f".table[aria-label='{label}']")

    def selected_row(self, label):
        [row] = self.rows(label, "[aria-selected='true']")
        return row

    def mouse_at(self, selector, x, y):
        box = self.find(selector).rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + x, box["y"] + y)
        return actions

    def colour_at(self, selector, x, y):
        return self.driver.execute_script(
            "const [canvas, x, y] = arguments;"
            "return [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]",
            self.find(selector), x, y)

    def state(self, key):
        """A part of the URL's fragment, once it is there."""
        return wait_until(lambda: parse_qs(urlsplit(self.driver.current_url).fragment).get(key),
                          key)[0]

    def time_option(self):
        return "-".join(f"{int(end) / 1e9:.9f}" for end in self.state("range").split("_"))

    def selected_count(self):
        return number(self.text("#selection b").split()[0])
