"""What the page highlights, remembers and says when it is empty."""

import pytest
from selenium.webdriver import Keys

from support.running import PROGRAMS, run, wait_until
from support.wall import target

pytest_plugins = ["support.page_fixtures"]

TO_CALLERS = [Keys.TAB] * 5  # past the headings of the functions

# What a user sees of the view: the rows in sight, which are selected or open, and the controls.
VIEW = """const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
return [all("#selection, .status, #tabs [aria-selected=true]", (each) => each.textContent),
        all(".rows .row[aria-selected=true], .rows .row[aria-level]",
            (row) => [row.textContent, row.ariaSelected, row.ariaExpanded]),
        all("[aria-sort$=scending]", (heading) => [heading.textContent, heading.ariaSort]),
        document.activeElement.ariaLabel];"""

IS_IN_SIGHT = """const row = document.querySelector(arguments[0]);
const box = row.getBoundingClientRect(), table = row.closest(".table").getBoundingClientRect();
return box.top >= table.top + 20 && box.bottom <= table.bottom + 1;"""

CUT_NAMES = """const cells = ".table:not(.code) .rows .row > div, .status b";
return [...document.querySelectorAll(cells)]
    .filter((cell) => cell.textContent.includes(arguments[0]))
    .map((cell) => cell.scrollWidth > cell.clientWidth);"""


def test_a_function_changes_alike_however_the_diff_is_turned(page, workshop):
    old = workshop.write("turned-old.folded", "main;a;work 100\nmain;b;work 60\nmain;b;gone 40\n")
    new = workshop.write("turned-new.folded", "main;a;work 200\n")
    page.open(new, "--baseline", old, fragment="#invert=true")
    assert page.text(".status") == "all200 → 200 samples: same"
    page.press("j")
    assert page.text(".status") == "work160 → 200 samples: +25.0%"
    page.press("i", "f")
    assert page.text(".status") == "work160 → 200 samples: +25.0%"
    assert [row[4] for row in page.rows("Changes by function")] == ["workwithin noise"]


def test_a_diff_names_the_clones_that_a_compiler_made(page, workshop):
    source = workshop.write("clone.c", """
        static volatile long sink;
        static __attribute__((noinline)) void spin(long rounds, long step)
        { for (long i = 0; i < rounds; i++) sink += step; }
        int main(int count, char **arguments) { spin(10 * arguments[1][0], 3); return 0; }""")
    program = workshop.folder / "clone"
    run(["gcc", "-O2", source, "-o", program])
    assert "spin.constprop" in run(["nm", program]).stdout
    old, new = (workshop.record(f"clone-{digit}.rec", "--trace", "--start", "main", program=program,
                                rounds=digit) for digit in (1, 9))
    page.open(new, "--baseline", old)
    [expected] = [row["name"] for row in workshop.footfall.json("diff", old, new)["rows"]
                  if row["self"]["change"]]
    assert [row[4] for row in page.rows("Changes by function")] == [expected]


@pytest.mark.parametrize("keys, name", [
    (["2", "i"], "tidy"), (["2", "/", "draw", Keys.ENTER], "draw"),
    (["1", "/", "token", Keys.ENTER], "read_token"), (["1", "g", "j", "j"], "render"),
    (["/", "pars", Keys.ESCAPE], "parse"), (["4", "/", "draw", Keys.ENTER], "draw"),
    (["k", "k", "k", "k", "k", *TO_CALLERS], "parse")])
def test_an_action_takes_the_function_that_is_highlighted(page, workshop, keys, name):
    page.open(workshop.folded)
    page.go(f"tab=functions&function={page.number_of('functions', 'tidy')}")
    page.press(*keys)
    highlighted = page.driver.execute_script(
        "return document.querySelector('.table:focus [aria-selected=true], .status b, "
        ".source [aria-selected=true]').textContent")
    assert name in highlighted
    page.click("Focus")
    assert f"Focus: {name}" in page.text("#selection")


@pytest.mark.parametrize("kind, fragment, keys", [
    ("folded", "", ["j", "j", "l", "j"]),
    ("folded", "", ["j", "j", Keys.ENTER, "j", "l"]),
    ("folded", "tab=tree", ["j", "h", "j", "j", "j", " ", "j"]),
    ("folded", "tab=tree&invert=true", ["*", "j", "j", " ", "G"]),
    ("folded", "tab=functions&sort=-Total", ["j", "j", "j", "j", *TO_CALLERS, "j", " "]),
    ("wall", "tab=waits", ["j", " "]),
    ("cpu", "tab=source", ["G", "k", "[", Keys.ENTER, "j"]),
    ("trace", "tab=coverage&fileSort=File", [Keys.ENTER, "]", "]"])])
def test_back_and_reload_bring_the_same_view(page, workshop, kind, fragment, keys):
    page.open(getattr(workshop, kind), fragment=f"#{fragment}")
    first = page.driver.execute_script(VIEW)
    page.press(*keys)
    view = page.driver.execute_script(VIEW)
    assert view != first
    page.click("About")
    page.driver.back()
    wait_until(lambda: "About" not in page.text("#tabs [aria-selected=true]"), "the earlier panel")
    assert page.driver.execute_script(VIEW) == view
    page.reload()
    assert page.driver.execute_script(VIEW) == view


def test_each_table_keeps_its_own_order(page, workshop):
    page.open(workshop.trace, fragment="#tab=functions")
    page.click("Calls")
    page.click("Coverage")
    page.click("Branches")
    page.press("3")
    assert page.text("[aria-sort=descending]") == "Calls"


def test_names_stay_readable_in_a_narrow_window(page, workshop):
    name = "namespace::a_rather_long_name"
    old, new = (workshop.write(f"long-{count}.folded", f"main;{name};leaf 5\nmain;{name} {count}\n")
                for count in (1_000_000, 9_000_000))
    page.open(new, "--baseline", old, fragment="#search=rather")
    for width in (800, 1024, 1120, 1280):
        page.resize(width)
        for key in "12345":
            page.press(key)
            assert set(page.driver.execute_script(CUT_NAMES, name)) == {False}, (width, key)
        assert page.driver.execute_script("return document.body.scrollWidth") <= width
    page.open(workshop.trace, fragment="#tab=coverage")
    for width in (800, 1120):
        page.resize(width)
        page.reload()
        assert page.driver.execute_script(
            "return document.querySelector('.rows .row > div').clientWidth") > 250


def test_an_empty_panel_names_the_choice_to_blame_and_takes_it_back(page, workshop):
    def reasons():
        return page.driver.execute_script(
            "return [...document.querySelectorAll('.empty .chip')].map((chip) => chip.textContent)")

    page.open(workshop.wall)
    dozer, polish = page.number_of("threads", "dozer"), page.number_of("functions", "polish")
    for tab in ("flame", "tree", "functions", "source"):
        page.go(f"tab={tab}&threads={dozer}&focus={polish}&range=0_100000000")
        assert [reason.split()[:2] for reason in reasons()] == [["Thread:", "dozer"],
                                                                ["Focus:", "polish"]]
        page.find(".empty .chip").click()
        assert page.selected_count() and not reasons()
    page.go(f"tab=waits&states=0&threads={dozer}")
    assert reasons() == ["State: running"]
    page.go("tab=waits&search=nothing")
    assert reasons() == ["Search: nothing"]

    page.open(workshop.trace, "--baseline", workshop.shorter_trace)
    for tab in ("diff", "coverage"):
        page.go(f"tab={tab}&search=nothing")
        assert reasons() == ["Search: nothing"]


@pytest.mark.parametrize("kind", ["cpu", "trace", "counts"])
def test_source_opens_at_the_hottest_own_line(page, workshop, kind):
    lines = ["static volatile long sink;", "__attribute__((noinline)) static void other(long n)",
             "{ while (n--) sink++; }", "int main(void) {", *["sink = 0;"] * 200,
             "for (long i = 0; i < ROUNDS; i++) sink += i; /* own */", *["sink = 0;"] * 200,
             "other(3 * ROUNDS); return 0; }"]
    source = workshop.write(f"far-{kind}.c", "\n".join(lines).replace(
        "ROUNDS", "30000000" if kind == "cpu" else "1000"))
    options = {"cpu": [], "trace": ["--trace"], "counts": ["--trace", "--counts"]}[kind]
    page.open(workshop.record(f"far-{kind}.rec", *options,
                              program=workshop.build(source, f"far-{kind}")))
    page.go(f"tab=functions&function={page.number_of('functions', 'main')}")
    page.press("s")
    assert "/* own */" in page.selected_row("Source")[-1]
    assert page.driver.execute_script(IS_IN_SIGHT, "[aria-label=Source] [aria-selected=true]")


def test_a_trace_of_counts_shows_recursion(page, workshop):
    source = workshop.write("recursive.c", "int down(int n) { return n ? down(n - 1) : 0; }\n"
                                           "int main(void) { return down(5); }\n")
    program = workshop.build(source, "recursive")
    page.open(workshop.record("recursive.rec", "--trace", "--counts", program=program),
              fragment="#search=^down")
    assert page.rows("Callers") == [["5", "down"], ["1", "main"]]


def test_a_wait_leads_to_its_line_and_names_the_holder(page, workshop):
    program = workshop.folder / "blame"
    run(["gcc", "-g", "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{PROGRAMS}",
         PROGRAMS / "wall" / "blame.c", "-o", program])
    with target(workshop.folder, program, user=None, group=None, extra_groups=None) as process:
        workshop.footfall("record", "--wall", "-d", 1, "-p", process.pid, "-o", "blame.rec")
    page.open(workshop.folder / "blame.rec", fragment="#tab=waits")
    causes = [row[4].strip("▾▸") for row in page.all_rows("Waits") if row[0] == 1]
    expected = workshop.footfall.json("waits", "blame.rec")["causes"]
    assert causes == [each["cause"] or "cause not known" for each in expected]
    assert "20" in [row[-1] for row in page.rows("Waits", ".faint")]
    shown = [row[2].strip("▾▸") for row in page.rows("Waits")]
    page.press(*["j"] * shown.index("mutex table_lock"))
    assert "held by writer" in page.text(".notes p")
    page.press(Keys.ENTER)
    assert "the reader's line" in page.selected_row("Source")[-1]


def test_small_and_single_amounts(page, workshop):
    page.open(workshop.write("tiny.folded", "main;big 1000000\nmain;tiny 1\n"),
              fragment="#tab=functions")
    assert [row[0] for row in page.rows("Functions")[:2]] == [">99.9%", "<0.1%"]
    page.press("j", "f")
    assert page.text("#selection b") == "1 sample"


def test_a_link_wins_over_a_save_that_was_put_off(page, workshop):
    """Such a save can come after the address has changed, and before the page is told."""
    page.open(workshop.cpu, fragment="#tab=functions")
    page.driver.execute_async_script(
        "const [done] = arguments, before = location.hash;"
        "addEventListener('hashchange', () => done(), {once: true});"
        "location.hash = 'tab=tree';"
        "history.replaceState(null, '', before)")
    assert page.rows("Call tree")
    assert page.state("tab") == "tree"
