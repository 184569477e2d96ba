"""The Debian package and `make install`, used outside the checkout."""

import os
import re
import shutil

import pytest

from support.running import BUILD, ROOT, run


@pytest.fixture(scope="module")
def package(public_folder):
    root = public_folder / "package"
    built = run([ROOT / "packaging/build-deb", BUILD], timeout=600).stdout
    deb = re.search(r"'([^']*\.deb)'", built)[1]
    run(["dpkg-deb", "--extract", deb, root])
    return root / "usr", run(["dpkg-deb", "--field", deb, "Depends"]).stdout


def shell_with(usr, folder):
    path = {"PATH": f"{usr}/bin:{os.environ['PATH']}"}
    return lambda command: run(["sh", "-ec", command], cwd=folder, env=path).stdout


def assert_does_its_job(usr, shell):
    assert "libc.so.6" in shell("footfall record --trace true; footfall report --by module")
    for link in ["bzsprof", "tprof", "tpfmt.sh", "tpann", "gdbpmp", "gsp-stackcollapse.pl"]:
        assert f"Usage: footfall {link.split('.')[0]}" in shell(f"{link} --help || true")
    assert "gdbpmp" in shell(f"gdb -q -batch -x {usr}/share/footfall/gdbpmp.py -ex 'help gdbpmp'")
    assert re.search(r'"instructions":[1-9]', shell(
        "footfall record --qemu --image /bin/true -- qemu-x86_64 /bin/true; footfall info --json"))


def test_the_package_works_outside_the_checkout(package, folder):
    usr, depends = package
    assert {"libc6", "libelf1", "libzydis4.0", "libzstd1"} <= set(re.findall(r"[\w.]+", depends))
    shell = shell_with(usr, folder)
    assert_does_its_job(usr, shell)

    pages = list((usr / "share/man/man1").iterdir())
    assert {"footfall.1.gz", "footfall-record.1.gz", "tprof.1.gz"} <= {page.name for page in pages}
    for page in pages:
        typeset = run(["sh", "-c", 'zcat "$0" | groff -man -Tascii -P-cbou -ww', page])
        assert "SYNOPSIS" in typeset.stdout and typeset.stderr == "", page

    share = usr / "share"
    assert shell(f"""bash -c '. {share}/bash-completion/completions/footfall
        COMP_WORDS=(footfall report --by l) COMP_CWORD=3; _footfall; echo $COMPREPLY
        COMP_WORDS=(footfall record --deep) COMP_CWORD=2; _footfall; echo $COMPREPLY'""") == \
        "line\n--deep-stacks\n"
    assert shell(f"""HOME=. fish -c 'source {share}/fish/vendor_completions.d/footfall.fish
        complete -C "footfall report --by li"'""").startswith("line")
    assert "*--by[What a row is]:value:(function line address" in shell(
        f"""zsh -fc '_arguments() {{ print -l -- $@; }}; words=(footfall report --) CURRENT=3
        source {share}/zsh/vendor-completions/_footfall'""")


@pytest.mark.slow
def test_a_clone_builds_with_clang_and_installs(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    run(["git", "clone", "--depth", "1", ROOT.as_uri(), folder / "clone"])
    run(["make", "install", f"PREFIX={folder}/usr", "MESON_OPTIONS=-Dwerror=true"],
        cwd=folder / "clone", env={"CC": "clang", "MAKEFLAGS": ""}, timeout=1200)
    shutil.rmtree(folder / "clone")
    shell = shell_with(folder / "usr", folder)
    assert "clang version" in shell("readelf -p .comment usr/bin/footfall")
    assert_does_its_job(folder / "usr", shell)
