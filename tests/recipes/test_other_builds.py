"""torch=, upstream_args= and bisheng. Each test adds one habit of upstream's newer master to the miniature."""

import os
import shutil

import pytest
from clone.choose_packages import NIGHTLY_INDEX, named_torch, with_build_requirements
from harness import CHECKOUT, members, replace, write

from npubuild.ascend.matrix import Matrix
from npubuild.demo import inputs
from npubuild.engine.lock_file import LockFile

MATRIX = Matrix(CHECKOUT / "recipes/data/matrix.yaml")
LIBRARY = "torch_npu/lib/libtorch_npu.so"
ARCH = os.uname().machine
OTHER_ARCH = "x86_64" if ARCH == "aarch64" else "aarch64"


def add_flag(ws, flag, code):
    replace(ws.clone / "ci/build.sh", "        *) ", f"        {flag}) {code} ;;\n        *) ")


def test_a_wheel_of_torch_is_pinned_and_reaches_the_script(demo, tmp_path):
    wheel = inputs.pack_torch(tmp_path / "我的 wheels", "2.14.0.dev20260901")
    demo.run("build_torch_npu", "branch=master", f"torch={wheel}")
    assert "--torch=2.14.0\n" in demo.log("torch_npu:build")
    pin = demo.lock["pins"]["python:wheels"]
    assert pin["wheels"]["torch"]["file"] == wheel.name
    assert (
        pin["requirements"][0]
        == f"torch @ {wheel.as_uri().rpartition('/')[2]}#sha256={pin['wheels']['torch']['sha256']}"
    )
    assert demo.manifest["settings"]["torch"] == str(wheel)
    shutil.rmtree(demo.root / "cache/wheels")
    demo.run("python:wheels", "locked=true")
    wheel.write_bytes(inputs.pack_wheel(tmp_path, "torch", "2.14.0.dev20260901+cpu", {"other.py": b""}).read_bytes())
    assert "has no pin for" in demo.run("python:wheels", "locked=true", status=1).output


def test_a_torch_that_the_sources_cannot_use_is_refused_before_any_compile(demo):
    shutil.rmtree(demo.root / "cache/artifacts")
    refused = demo.run("build_torch_npu", "torch=2.9.0", status=1)
    assert "these sources are for torch 2.7.1, not 2.9.0" in refused.output
    assert "gcc:make" not in refused.ran


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("2.13.0", ("torch==2.13.0+cpu", "https://download.pytorch.org/whl/cpu")),
        ("2.14.0.dev20260719", ("torch==2.14.0.dev20260719+cpu", NIGHTLY_INDEX)),
        ("nightly", ("torch>=2.14.0.dev0,<2.14.0a0", NIGHTLY_INDEX)),
    ],
)
def test_a_version_or_a_nightly_comes_from_its_own_index(tmp_path, named, expected):
    write(tmp_path / "version.txt", "2.14.0\n2.13.0\n")
    assert named_torch(tmp_path, named, "aarch64", MATRIX) == expected


def test_pgo_gets_the_persons_clang_and_profile(cloned, tmp_path):
    ws, profile = cloned, write(tmp_path / "mine.profdata", "first")
    add_flag(ws, "--enable_pgo=*", 'echo "profile $(cat default.profdata), $($CXX --version | head -1)"')
    replace(ws.clone / "CMakeLists.txt", "project(", "# With Clang, upstream adds -fGNU-compatibility.\nproject(")
    for name, real in {"clang": "gcc", "clang++": "g++"}.items():  # a stand-in for BiSheng's
        habits = 'case "$*" in *--version) exec echo BiSheng; esac\n[ "$1" != -fGNU-compatibility ] || shift'
        clang = write(tmp_path / "bisheng" / name, f'#!/bin/sh\n{habits}\nexec /usr/bin/{real} "$@"\n', 0o755)
    arguments = f"upstream_args=--enable_pgo=2,{profile}"
    assert "It takes: --enable_pgo" in ws.run("upstream_args=--enable_pog=2", status=1).output
    assert "needs a profile" in ws.run("upstream_args=--enable_pgo=2", status=1).output
    assert "need Clang" in ws.run(arguments, status=1).output
    assert "does not know -fGNU-compatibility" in ws.run("clang=g++", status=1).output
    ws.run(f"clang={clang}")
    assert "profile first, BiSheng" in ws.log("torch_npu:build")
    write(profile, "second")
    ws.run("torch_npu")
    assert "profile second" in ws.log("torch_npu:build")


def test_scikit_build_core_gets_the_checkouts_own_requirements(cloned, tmp_path):
    ws, index = cloned, shutil.copytree(cloned.settings["pip_index"], tmp_path / "index")
    for name, version in [("setuptools", "80.0"), ("setuptools", "82.0"), ("ninja", "1.0")]:
        inputs.pack_wheel(index, name, version, {f"{name}.py": f"VERSION = {version}".encode()})
    ws.configure(pip_index=index, python_packages="setuptools<81")
    write(ws.clone / "requirements-build.txt", "--extra-index-url x\nsetuptools>=81.0.0\nninja\ntorch==2.15.0+cpu")
    # Trap: that path copies its wheel into a dist/ that it does not make.
    add_flag(
        ws, "--scikit-build-core", "python -c 'import ninja, setuptools as s; assert s.VERSION > 81'; test -d dist"
    )
    assert "does not go with" in ws.run("clone", "upstream_args=--scikit-build-core", "build_type=dev", status=1).output
    ws.run("build_type=")
    ws.run("python", "upstream_args=")
    assert sorted(path.name for path in ws.root.glob("work/python/venv/lib/*/*/[ns]*-info")) == [
        "setuptools-80.0.dist-info"
    ]


def test_a_default_package_that_fits_the_checkouts_requirement_stays(tmp_path):
    write(tmp_path / "pyproject.toml", '[build-system]\nrequires = ["numpy>=1.26.4", "SetupTools>=81"]\n')
    found = with_build_requirements(tmp_path, ["numpy<2", "setuptools<81"])
    assert found == ["numpy<2", "numpy>=1.26.4", "SetupTools>=81"]


def test_sources_that_look_for_bisheng_find_it_and_are_built_again_with_another(cloned, tmp_path):
    ws, root = cloned, inputs.make_box(tmp_path / "box")
    write(ws.clone / "cmake/kernels.cmake", "# Upstream looks at $ENV{BISHENG}, and goes on without it.\n")
    write(ws.clone / "kernel.asc", 'extern "C" const char *arch() { return NPU_ARCH; }\n')
    compile_it = '[ -d "$ASCEND_HOME_PATH" ] && "$BISHENG" -x asc --npu-arch=dav-2201 -E kernel.asc'
    replace(ws.clone / "ci/build.sh", "python$version", f"{compile_it}\npython$version")
    ws.run("torch_npu", f"host_root={root}")
    assert 'return "dav-2201"' in ws.log("torch_npu:build")
    replace(root / "usr/local/Ascend/cann-9.0.0/bin/bisheng", '\\"$arch\\"', '\\"new $arch\\"')
    ws.run("torch_npu")
    assert 'return "new dav-2201"' in ws.log("torch_npu:build")


def test_one_lock_serves_both_architectures(cloned):
    ws, path = cloned, cloned.root / "npubuild.lock"
    replace(path, f"arch: {ARCH}", f"arch: {OTHER_ARCH}")
    assert f"has wheels only for {OTHER_ARCH}" in ws.run("python", "locked=true", status=1).output
    ws.run("python")
    both = path.read_bytes()
    ws.run("-a", "python:wheels", "locked=true")
    for arch in (ARCH, OTHER_ARCH):
        lock = LockFile(path, arch=arch)
        assert lock.pins["python:wheels"]["arch"] == arch
        lock.machine["written"] = "again"
        lock.save()
        assert path.read_bytes().replace(b"  written: again\n", b"") == both


def test_the_checks_look_for_what_the_patch_says(finished):
    bundled = (CHECKOUT / "patches/op_api_log.yaml").read_text()
    write(finished.root / "patches/op_api_log.yaml", bundled.replace('puts("antares-test")', 'printf("你好 %d\\n", 1)'))
    assert 'every clone prints a line with "你好"' in finished.run().output
    assert "cloning\n你好 1" in finished.log("verify:device")
    assert b"antares-test" not in members(finished.wheel)[LIBRARY]
