"""Reading `coverage --json`, and small projects to run it on."""

import re
import shutil
from pathlib import Path

from support.running import PROGRAMS


def files(coverage):
    return {Path(file["path"]).name: file for file in coverage["files"]}


def line_counts(file):
    return {row["line"]: row["count"] for row in file["line_counts"]}


def calls(file):
    return {row["name"]: row["calls"] for row in file["function_counts"]}


def copy_project(language, folder, whole_test=True):
    """A library of two functions. Unless `whole_test`, nothing calls the second."""
    shutil.copytree(PROGRAMS / "source/ci" / language, folder, dirs_exist_ok=True,
                    copy_function=shutil.copy)
    for path in [*folder.glob("tests/*"), *folder.glob("*_test.go")]:
        if not whole_test:
            path.write_text(re.sub(r".*@second.*\n", "", path.read_text()))
    return folder
