"""The package step against stand-ins for dnf, rpm and sudo. The slow lane runs the real dnf."""

import os
import shutil

import pytest
from harness import write

from npubuild.core import Problem
from npubuild.host.packages import Manager
from npubuild.kinds import packages

DNF = """#!/bin/sh
[ -z "$LD_LIBRARY_PATH" ] || { echo "ModuleNotFoundError: No module named 'dnf'"; exit 1; }
case "$*" in *nowhere*) echo "Error: Unable to find a match: nowhere"; exit 1;; esac
[ "$1" = install ] || exit 0
shift 2; echo "$*" >> ROOT/transactions
for name; do echo "$name" >> ROOT/var/lib/rpm/Packages; done
"""
RPM = '#!/bin/sh\nfor last; do :; done; grep -qx "$last" ROOT/var/lib/rpm/Packages && echo 1.0-1\n'
WANTED = """
steps:
  - name: install
    packages: [had, {rpm: zlib-devel, deb: other}, {program: /usr/bin/xxd}, {name: nowhere, optional: true},
               {name: unneeded, program: /usr/bin/there}, "{{ settings.extra_packages }}"]
"""


def open_euler(ws, root):
    write(root / "etc/os-release", 'ID="openEuler"\n')
    write(root / "var/lib/rpm/Packages", "had\n")
    write(root / "usr/bin/there", "")
    for name, text in {"dnf": DNF, "rpm": RPM, "sudo": '#!/bin/sh\nshift; exec "$@"\n'}.items():
        write(root / "tools" / name, text.replace("ROOT", str(root)), 0o755)
    ws.configure(host_root=root, env={"PATH": str(root / "tools")})


def test_only_what_is_missing_is_installed(ws, tmp_path):
    open_euler(ws, tmp_path)
    ws.configure(env={**ws.settings["env"], "LD_LIBRARY_PATH": "/a/gcc/lib64"})
    ws.recipe(WANTED)
    assert "optional package nowhere was not found" in ws.run("hello").output
    assert ws.run("hello").ran == []
    write(tmp_path / "var/lib/rpm/Packages", "had\n")
    ws.run("hello")
    assert (tmp_path / "transactions").read_text() == "zlib-devel /usr/bin/xxd\n" * 2
    assert "dnf-no-match" in ws.run("hello", "extra_packages=nowhere-else", status=1).output
    assert "not the name of a package" in ws.run("hello", "extra_packages=--nogpgcheck", status=1).output


def test_a_new_package_does_not_rebuild_gcc(demo, tmp_path):
    open_euler(demo, tmp_path / "root")
    demo.configure(packages="install")
    ran = demo.run("gcc").ran
    assert ran.index("system:packages") < ran.index("gcc:select")
    asked = (tmp_path / "root/transactions").read_text().split()
    assert {"zlib-devel", "openssl-devel", "gmp-devel", "mpfr-devel", "libmpc-devel", "/usr/bin/xxd"} <= set(asked)
    assert demo.run("gcc", "extra_packages=one-more").ran == ["system:packages"]


def test_without_root_or_sudo_the_exact_command_is_shown(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(Problem, match=r"\n  sudo yum install -y a b$"):
        packages.install(
            None, Manager("yum", "rpm"), packages.wanted(["a", "b", {"name": "c", "optional": "true"}], "rpm")
        )


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg")
def test_the_real_dpkg_is_read():
    assert list(Manager("apt-get", "deb").installed(["dpkg", "no-such-package"])) == ["dpkg"]
