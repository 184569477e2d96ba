#!/usr/bin/env python3
"""Joins the page's modules, style and markup into one C file: embed_page.py FOLDER OUTPUT.

The modules keep to two forms, `import { a, b } from "./name.js";` and `export` in front of a
declaration, which is what lets this stand in for a bundler.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def add_module(folder: Path, name: str, scripts: dict[str, str]) -> None:
    """Adds a module after those that it imports, each in a scope of its own."""
    if name in scripts:
        return
    text = (folder / name).read_text(encoding="utf-8")
    for _, imported in IMPORT.findall(text):
        add_module(folder, imported, scripts)
    exports = ", ".join(exported for _, exported in EXPORT.findall(text))
    text = EXPORT.sub(r"\1", IMPORT.sub(r'const \1 = modules["\2"];', text))
    if re.search(r"^(import|export)\b|</script|<!--", text, re.MULTILINE):
        sys.exit(f"{folder / name}: an import, an export or markup that cannot be embedded")
    scripts[name] = f'modules["{name}"] = (() => {{\n{text}return {{ {exports} }};\n}})();\n'


def policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_array(name: str, text: str) -> str:
    data = text.encode() + b"\0"
    rows = (",".join(map(str, data[start:start + 32])) for start in range(0, len(data), 32))
    return f"const unsigned char {name}[] = {{\n" + ",\n".join(rows) + "};\n"


def main(folder: Path, output: Path) -> None:
    scripts: dict[str, str] = {}
    add_module(folder, "main.js", scripts)
    script = '\n"use strict";\nconst modules = {};\n' + "\n".join(scripts.values())
    style = (folder / "style.css").read_text(encoding="utf-8")
    parts = {"script": script, "script-hash": policy_hash(script),
             "style": style, "style-hash": policy_hash(style)}
    halves = (folder / "index.html").read_text(encoding="utf-8").split("{{report}}")
    head, tail = (re.sub(r"\{\{([\w-]+)\}\}", lambda found: parts[str(found[1])], half)
                  for half in halves)
    output.write_text('#include "view/web/page.h"\n'
                      + c_array("page_head", head) + c_array("page_tail", tail))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
