"""The manual's links lead somewhere, and it names every option of record."""

import re

from support.running import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    titles = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    """Pairs of a file and an anchor, which may be empty."""
    for target in re.findall(r"\]\((?!\w+://)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    links = [(page.name, path, anchor) for page in PAGES for path, anchor in links_of(page)]
    assert len(links) > 50
    assert [(name, path.name, anchor) for name, path, anchor in links
            if not path.exists() or (anchor and anchor not in anchors_of(path))] == []


def test_the_readme_lists_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {readme} - {path for path, _ in links_of(readme)} == set()


def test_every_option_of_record_is_in_the_manual(footfall):
    manual = "".join(page.read_text() for page in PAGES)
    options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", footfall("record", "--help").stdout,
                         re.MULTILINE)
    assert len(options) > 30
    assert [names for names in options
            if not any(name and re.search(rf"(?<![\w-]){name}(?![\w-])", manual) for name in names)
            ] == []
