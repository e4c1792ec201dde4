"""Real dnf, apt, pip and buildah."""

import os
import shlex
import shutil
import sys
import tarfile

import pytest
import yaml
from harness import CHECKOUT, Workspace, replace, write

from npubuild.demo.inputs import make_inputs
from slow.real_inputs import sh

pytestmark = pytest.mark.slow
SPEC = """\
Name: {name}
Version: 1.0
Release: 1
Summary: A stand-in
License: MIT
BuildArch: noarch
AutoReqProv: no
%description
A stand-in.
%install
install -D /dev/null %{{buildroot}}{path}
%files
{path}
"""
PACKAGES = {"zlib-devel": "/usr/include/zlib.h", "vim-common": "/usr/bin/xxd", "ccache": "/usr/bin/ccache"}
WANTED = "[{rpm: zlib-devel}, {program: /usr/bin/xxd}, {name: ccache, optional: true}, {name: distcc, optional: true}]"


@pytest.fixture
def root(ws, tmp_path):
    """An empty openEuler, for which dnf and rpm are the real ones with --installroot."""
    root = tmp_path / "root"
    for name, path in PACKAGES.items():
        spec = write(tmp_path / f"{name}.spec", SPEC.format(name=name, path=path))
        sh(f"rpmbuild --quiet -bb --define '_topdir {tmp_path}/rpm' {spec}")
    sh(f"createrepo_c {tmp_path}/rpm/RPMS")
    write(tmp_path / "repos/local.repo", f"[local]\nname=local\nbaseurl=file://{tmp_path}/rpm/RPMS\ngpgcheck=0\n")
    # Debian's rpm keeps its database in the home folder.
    home = write(tmp_path / "home/.rpmmacros", "%_dbpath /var/lib/rpm\n").parent
    dnf = f"/usr/bin/dnf --installroot={root} --releasever=24.03 --setopt=reposdir={tmp_path}/repos"
    for name, command in {"dnf": dnf, "rpm": f"/usr/bin/rpm --root={root}"}.items():
        write(tmp_path / "tools" / name, f'#!/bin/sh\nHOME={home} exec {command} "$@"\n', 0o755)
    write(root / "etc/os-release", 'ID="openEuler"\n')
    ws.configure(host_root=root, env={"PATH": str(tmp_path / "tools")})
    return root


def test_real_dnf_installs_only_what_is_missing(ws, root):
    ws.recipe(f"steps: [{{name: install, packages: {WANTED}}}]")
    assert "optional package distcc was not found" in ws.run("hello").output
    assert all((root / path[1:]).exists() for path in PACKAGES.values())
    assert ws.log("hello:install").count("Running transaction\n") == 1
    assert ws.run("hello").ran == []
    for name in ("usr", "var"):
        shutil.rmtree(root / name)
    ws.run("hello")
    assert all((root / path[1:]).exists() for path in PACKAGES.values())


def test_real_dnf_packages_travel_in_a_bundle(ws, root, tmp_path):
    inputs = make_inputs(write(tmp_path / "inputs/keep", "").parent)
    ws.configure(**{**inputs, "host_root": root, "packages": "install"})
    system = (CHECKOUT / "recipes/system.yaml").read_text().partition("    packages:\n")[0]
    write(ws.root / "recipes/system.yaml", f"{system}    packages: {WANTED}\n")
    ws.configure(recipes=ws.root / "recipes")
    ws.run("bundle", tmp_path / "all.tar")
    assert not (root / "usr").exists()
    shutil.rmtree(tmp_path / "rpm")
    Workspace(tmp_path / "offline", ws.settings).run(
        "system", f"bundle={tmp_path}/all.tar", before=["unshare", "--net"]
    )
    assert all((root / path[1:]).exists() for path in PACKAGES.values())


def test_a_bundle_for_another_machine_has_the_real_wheels(ws, real_settings, tmp_path):
    other = "aarch64" if os.uname().machine == "x86_64" else "x86_64"
    ws.configure(**{name: value for name, value in real_settings.items() if name != "python"})
    output = ws.run("bundle", tmp_path / "all.tar", f"--arch={other}", "python=3.10", "--toolchains").output
    assert "Not included: OS packages" in output
    assert "Not included: toolchains" in output
    with tarfile.open(tmp_path / "all.tar") as tar:
        wheels = [os.path.basename(name) for name in tar.getnames() if name.endswith(".whl")]
    assert any(name.startswith("numpy-1.") and "cp310" in name and other in name for name in wheels)
    assert not [name for name in wheels if os.uname().machine in name]
    assert f"it is for {other}" in ws.run("clone", f"bundle={tmp_path}/all.tar", status=2).output


def test_the_containerfile_builds_on_a_local_base(lane, tmp_path):
    buildah = f"buildah --root {lane}/buildah --storage-driver overlay"
    if "localhost/base" not in sh(f"{buildah} images"):
        packages = "python3-venv,python3-dev,g++,make,git"
        sh(f"debootstrap --variant=minbase --include={packages} bookworm {tmp_path}/base")
        sh(f"c=$({buildah} from scratch); {buildah} add $c {tmp_path}/base /; {buildah} commit --rm $c base")
    sh(f"git clone -q {CHECKOUT} {tmp_path}/context")
    # The base has no network, so ./run gets its wheels from the context.
    sh(
        f"/usr/bin/python3 -m venv {tmp_path}/v; {tmp_path}/v/bin/pip download -q -d wheels -r requirements.txt",
        tmp_path / "context",
    )
    write(tmp_path / "pip.conf", "[global]\nno-index = true\nfind-links = /opt/npubuild/wheels\n")
    context = tmp_path / "context"
    (context / "inputs").mkdir()
    settings = make_inputs(context / "inputs")
    write(context / "npubuild.yaml", yaml.safe_dump(settings).replace(str(context), "."))
    # The miniatures name the Python that has made them.
    write(tmp_path / "python", '#!/bin/sh\nexec /usr/bin/python3 "$@"\n', 0o755)
    volumes = f"-v {tmp_path}/pip.conf:/etc/pip.conf -v {tmp_path}/python:{os.path.realpath(sys.executable)}"

    def build(settings):
        options = f"--layers --isolation chroot --pull-never {volumes} --build-arg BASE=localhost/base"
        return sh(f"{buildah} bud {options} --build-arg SETTINGS={settings} -t built . 2>&1 | tee ../log", context)

    assert "passed   verify:device" in build("patches=none")
    replace(context / "patches/op_api_log.yaml", "antares-test", "my own line")
    again = build("patches=op_api_log")
    assert "gcc:make" not in again
    assert 'a line with "my own line"' in again
    container = sh(f"{buildah} from --pull-never built").strip()
    inside = f"{buildah} run --isolation chroot {container} -- bash -c"
    assert sh(f"{inside} 'cd /opt/npubuild; echo * work/*'").split() == ["dist", "env.sh", "work", "work/python"]
    version = "import importlib.metadata as m; print(m.version('torch_npu'))"
    assert "2.7.1" in sh(f"{inside} {shlex.quote(f'source /opt/npubuild/env.sh; python -c {shlex.quote(version)}')}")
