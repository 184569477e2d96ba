"""The web report, in a real browser."""

import shutil
from urllib.parse import unquote, urlsplit

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from support.chromium import open_report
from support.page import name_in_json, number, packed_bytes
from support.running import wait_until
from support.workshop import MARKUP, SOURCE, line_of

pytest_plugins = ["support.page_fixtures"]

TRACK_LEFT = 220
ROW_HEIGHT = 19


def table_sums(page):
    return {name_in_json(row[-2]): (number(row[1]), number(row[3]))
            for row in page.rows("Functions")}


def assert_same_as_report(page, recording, *filters):
    report = page.workshop.footfall.json("report", *filters, recording)
    expected = {(row["name"], (row["self"], row["total"])) for row in report["rows"]}
    assert page.selected_count() == report["total"]
    assert table_sums(page) and set(table_sums(page).items()) <= expected


@pytest.mark.parametrize("kind", ["cpu", "wall", "trace", "folded"])
def test_every_panel_opens_and_the_table_agrees_with_the_report(page, workshop, kind):
    page.open(getattr(workshop, kind), fragment="#tab=functions")
    assert_same_as_report(page, getattr(workshop, kind))
    for tab in page.driver.find_elements(By.CSS_SELECTOR, "#tabs button"):
        tab.click()
        assert tab.get_attribute("aria-selected") == "true"
        assert page.text(".panel")


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_dragging_chooses_the_same_samples_as_the_time_option(page, workshop, kind):
    page.open(getattr(workshop, kind), fragment="#tab=functions")
    whole = page.selected_count()
    page.mouse_at(".timeline", TRACK_LEFT + 100, 30).click_and_hold().move_by_offset(400, 0) \
        .release().perform()
    times = page.time_option()
    assert 0 < page.selected_count() < whole
    assert_same_as_report(page, getattr(workshop, kind), "--time", times)
    page.press(Keys.ESCAPE)
    assert page.selected_count() == whole


def test_the_timeline_shows_states_and_chooses_threads(page, workshop):
    page.open(workshop.wall, fragment="#tab=functions&theme=light")
    for y, waits in ((20 + 36, False), (20 + 44 + 22, True)):
        colours = [page.colour_at(".timeline canvas", x, y) for x in range(250, 1750, 150)]
        assert (sum(blue - red for red, _, blue, _ in colours) > 0) == waits
    page.mouse_at(".timeline", 50, 20 + 44 + 22).click().perform()
    assert_same_as_report(page, workshop.wall, "--threads", "dozer")
    page.press(Keys.ESCAPE)
    page.click("running")
    assert_same_as_report(page, workshop.wall, "--state", "running")
    page.press(Keys.ESCAPE)
    page.click("Waits")
    assert "pipe" in page.rows("Waits")[0][2]


def test_a_panel_that_is_not_narrowed_says_so(page, workshop):
    for tab, threads, says in [("coverage", 1, True), ("source", 1, True), ("functions", 1, False),
                               ("coverage", "", False)]:
        page.open(workshop.counts, fragment=f"#tab={tab}&threads={threads}")
        assert ("not narrowed by Thread: " in page.text("#selection")) == says


def test_the_timeline_by_keyboard(page, workshop):
    page.open(workshop.wall)
    page.press("t", "+")
    start, end = map(int, page.state("range").split("_"))
    assert end == pytest.approx(3 * start, abs=8)
    page.press("z", Keys.DOWN, Keys.DOWN, " ")
    assert page.state("window") == f"{start}_{end}"
    assert "dozer" in page.text("#selection")


def test_flame_graph_zooms_searches_and_inverts(page, workshop):
    page.open(workshop.folded)
    width = page.find(".flame canvas").rect["width"]
    page.mouse_at(".flame", 0.6 * width, 2.5 * ROW_HEIGHT).perform()
    assert page.text("#tooltip").startswith("parseTotal 40.0% · 400 samples")
    page.mouse_at(".flame", 0.6 * width, 2.5 * ROW_HEIGHT).click().perform()
    page.mouse_at(".flame", 0.7 * width, 3.5 * ROW_HEIGHT).perform()
    assert page.text("#tooltip").startswith("read_tokenTotal 30.0%")
    page.driver.back()
    wait_until(lambda: page.text(".status b") == "all", "the zoom to be undone")

    draw = (".flame canvas", 0.3 * width, 3.5 * ROW_HEIGHT)
    page.press("/", "^read_|tidy", Keys.ENTER)
    assert "60.0%" in page.text("#selection .found")
    assert page.colour_at(*draw)[3] < 128 < page.colour_at(draw[0], 0.5 * width, draw[2])[3]
    assert page.text(".status b") == "read_token", "the heaviest match is selected"
    page.press(Keys.ESCAPE, "i", Keys.DOWN)
    assert page.text(".status").startswith("parseTotal 40.0%")
    page.press("l")
    assert page.text(".status").startswith("renderTotal 15.0%")


def test_the_address_brings_a_view_back(page, workshop):
    page.open(workshop.folded)
    page.press("j", "j", "l", Keys.ENTER, "d", "/", "token")
    wait_until(lambda: "search=token" in page.driver.current_url, "the search in the address")
    theme = page.find("html").get_attribute("data-theme")
    page.open(workshop.folded, fragment="#" + urlsplit(page.driver.current_url).fragment)
    assert page.text(".status").startswith("read_tokenTotal 30.0%"), "the match within the zoom"
    assert page.find("#search").get_attribute("value") == "token"
    assert page.find("html").get_attribute("data-theme") == theme
    page.open(workshop.folded, fragment="#tab=x&zoom=99_x&focus=-1&range=9_1&threads=77&sort=%")
    assert page.selected_count() == 1000


def test_light_and_dark_follow_the_system(page, workshop):
    for scheme, paper in (("dark", "(24, 26, 31"), ("light", "(255, 255, 255")):
        page.prefer_colour_scheme(scheme)
        page.open(workshop.folded)
        assert paper in page.find("body").value_of_css_property("background-color")


def test_call_tree_opens_filters_and_focuses(page, workshop):
    def tree():
        return [(row[1], row[4].strip("▾▸")) for row in page.rows("Call tree")]

    page.open(workshop.folded, fragment="#tab=tree")
    assert tree()[:3] == [("1,000", "main"), ("550", "render"), ("400", "draw")]
    page.press("j", Keys.LEFT)
    assert tree()[:3] == [("1,000", "main"), ("550", "render"), ("400", "parse")]
    page.press("j", "f")
    assert tree()[:3] == [("400", "parse"), ("300", "read_token"), ("100", "parse")]
    page.press(Keys.ESCAPE, "/", "tidy")
    assert tree() == [("50", "main"), ("50", "tidy")]


def test_function_table_sorts_and_shows_callers_and_callees(page, workshop):
    def relatives(label):
        return [(row[1], row[2].strip("▾▸")) for row in page.rows(label, "[aria-level='1']")]

    page.open(workshop.folded, fragment="#tab=functions")
    assert relatives("Callers") == [("400", "parse"), ("150", "render")]
    page.click("Function")
    assert list(table_sums(page)) == ["draw", "main", "parse", "read_token", "render", "tidy"]
    page.click("Function")
    assert list(table_sums(page))[0] == "tidy"
    page.click("Total")
    assert list(table_sums(page))[0] == "main"
    page.press("/", "parse")
    assert table_sums(page) == {"parse": (0, 400)}, "a recursion counts once"
    assert relatives("Callees") == [("400", "read_token"), ("100", "parse")]
    assert relatives("Callers") == [("400", "main"), ("100", "parse")]


def test_source_and_disassembly_have_the_heat_of_the_selection(page, workshop):
    page.open(workshop.cpu, fragment="#tab=source")
    report = workshop.footfall.json("report", "--by", "line", workshop.cpu)
    hot = next(row for row in report["rows"] if row.get("line") == line_of("sink += i"))
    lines = {int(row[2]): row for row in page.rows("Source")}
    share = 100 * hot["self"] / report["total"]
    assert float(lines[hot["line"]][1][:-1]) == pytest.approx(share, abs=0.06)
    assert lines[hot["line"]][3] == SOURCE.read_text().splitlines()[hot["line"] - 1]
    in_instructions = sum(float(row[1].strip("<%") or 0) for row in page.rows("Disassembly"))
    assert in_instructions == pytest.approx(float(page.rows("Functions")[0][0][:-1]), abs=1)

    page.press("t", "+")
    report = workshop.footfall.json("report", "--time", page.time_option(), workshop.cpu)
    total, phase = max((row["total"], row["name"]) for row in report["rows"]
                       if row["name"].endswith("_phase"))
    page.press("/", phase)
    [row] = page.rows("Source", "[aria-selected='true']")
    assert "polish(" in row[3]
    assert float(row[0][:-1]) == pytest.approx(100 * total / report["total"], abs=2)
    assert "<polish>" in page.rows("Disassembly", "[aria-selected='true']")[0][3]


def test_no_source_leaves_the_text_out(page, workshop):
    assert b"sink += i" in packed_bytes(page.open(workshop.cpu))
    assert b"sink += i" not in packed_bytes(
        page.open(workshop.cpu, "--no-source", fragment="#tab=source"))
    assert "left out" in page.text(".source .problem")
    assert str(line_of("sink += i")) in [row[2] for row in page.rows("Source")]


def test_a_filter_keeps_names_out_of_the_file(page, workshop):
    assert b"tidy" not in packed_bytes(page.open(workshop.folded, "--ignore", "tidy"))
    assert page.selected_count() == 950


@pytest.mark.parametrize("kind", ["trace", "counts"])
def test_coverage_by_file(page, workshop, kind):
    page.open(getattr(workshop, kind), fragment="#tab=coverage")
    [row] = page.rows("Coverage by file")
    assert row[0].startswith("workshop.c") and row[2].startswith("5/6")
    assert any("never runs" in row[2] for row in page.rows("Source", ".not-run"))
    page.press(Keys.ENTER, Keys.PAGE_DOWN)
    [branch] = [row for row in page.rows("Source") if "piece == 3" in row[2]]
    assert branch[0] == "4" and branch[2].endswith("true 1, false 3")


def test_counts_have_callers(page, workshop):
    page.open(workshop.counts, fragment="#search=polish")
    assert sorted(page.rows("Callers")) == [["1", "first_phase"], ["1", "second_phase"]]


def test_a_diff_shows_what_grew_what_went_and_what_is_noise(page, workshop):
    page.open(workshop.folded, "--baseline", workshop.earlier_folded, fragment="#theme=light")
    assert [row[:5] for row in page.rows("Changes by function")] == [
        ["+300", "+300.0%", "100", "400", "draw"], ["−200", "gone", "200", "0", "dropped"],
        ["−1", "−2.0%", "51", "50", "tidywithin noise"]]
    page.press("j", "j", "j")
    assert page.text(".status") == "draw100 → 400 samples: +300.0%"
    red, _, blue, _ = page.colour_at(".flame canvas", 300, 3.5 * ROW_HEIGHT)
    assert red > blue + 50


def test_what_is_missing_is_in_sight(page, workshop):
    page.open(workshop.cut_off)
    assert "cut off" in page.text("#caveats")
    page.find("#caveats button").click()
    assert "cut off" in page.text(".about li")


def test_names_and_source_stay_text(page, workshop):
    page.open(workshop.odd_functions, fragment="#tab=functions")
    assert list(table_sums(page))[:3] == [MARKUP, r"\x1b]0:stolen\x07\x1b[2J", r"bad\xff\xfebytes"]
    page.press("1", "j", "j", "f", "2", "4")
    assert MARKUP in page.text("#selection")
    assert not page.driver.find_elements(By.CSS_SELECTOR, "img")

    page.open(workshop.odd_program, fragment="#tab=source")
    assert page.text(".path").endswith(r"/<i>\x1b[2J.c")
    page.mouse_at(".timeline", 50, 30).click().perform()
    assert r"<u>\x1b[2J" in page.text("#selection")
    assert not page.driver.find_elements(By.CSS_SELECTOR, "i, u, .code b")


def test_a_file_that_was_cut_short_says_so(page, workshop):
    short = workshop.folder / "short.html"
    short.write_bytes(page.open(workshop.folded).read_bytes()[:-100])
    open_report(page.driver, short)
    assert "cannot be shown" in page.find("#loading").text


def test_view_web_writes_the_page_and_starts_the_browser(workshop, footfall):
    name = "it's $(new) #1.folded"
    shutil.copy(workshop.folded, footfall.folder / name)
    (footfall.folder / "browser").write_text('printf %s "$1" >asked.new; mv asked.new asked')
    footfall("view", "--web", name, env={"BROWSER": "./absent:sh browser %s"})
    wait_until((footfall.folder / "asked").exists, "the browser")
    address = urlsplit((footfall.folder / "asked").read_text())
    assert unquote(address.path) == f"{footfall.folder.resolve() / name}.html"
    assert b"read_token" in packed_bytes(footfall.folder / f"{name}.html")

    no_desktop = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    assert "wrote a.html" in footfall("view", "--web", "-o", "a.html", name, env=no_desktop).stderr


def test_many_threads_and_no_samples(page, workshop):
    many, empty = workshop.folder / "many.rec", workshop.folder / "empty.rec"
    workshop.footfall("record", "--wall", "-o", many, "--", "sh", "-c",
                      "for n in $(seq 40); do sleep 0.3 & done; wait")
    page.open(many, fragment="#tab=functions")
    whole = page.selected_count()
    page.press("t", *[Keys.DOWN] * 30, " ")
    assert 0 < page.selected_count() < whole
    page.press(*[Keys.UP] * 30, " ")
    assert page.selected_count() == whole

    workshop.footfall("record", "-o", empty, "--threads", "nobody", "--", "true")
    page.open(empty)
    page.press("j", Keys.ENTER, "i", "2", "j", "f", "3", "j", "s", "4", "]")
    page.press("t", "+", "j", " ", "5")
    assert page.selected_count() == 0
