import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CHECKOUT, Workspace, clone_recursively, contents_of, members, write
from torch_npu.project_profile import normalise_member

from npubuild.api.wheels import Packer

pytestmark = pytest.mark.slow
SCRIPTS = CHECKOUT / "recipes"


def test_upstreams_script_uses_the_toolchain_that_was_built(built):
    assert built.manifest["values"]["gcc.version"] == "11.3.0"
    assert b"GCC: (GNU) 11.3.0" in members(built.wheel)["torch_npu/lib/libtorch_npu.so"]
    assert (
        f"CMAKE_COMMAND:INTERNAL={built.root}/work/cmake/prefix/bin/cmake"
        in (built.tree / "build/CMakeCache.txt").read_text()
    )
    cmake = built.root / "work/cmake/prefix/bin/cmake"
    assert "3.18.4" in subprocess.check_output([cmake, "--version"], text=True)
    assert b"GCC: (GNU) 11.3.0" in cmake.read_bytes()
    assert b"TLS handshake" in subprocess.check_output([sys.executable, SCRIPTS / "cmake/check_cmake_tls.py", cmake])


def test_the_device_checks_see_the_patched_line_on_real_torch(built):
    assert [check["result"] for check in built.manifest["checks"]] == ["passed"] * 3
    assert "cloning\nantares-test" in built.log("verify:device")
    assert built.python("print(torch.__version__, torch.ones(2).npu().device)") == "2.7.1 npu:0"
    assert built.run("build_torch_npu").ran == []


def test_doit_builds_a_verified_wheel_from_a_read_only_checkout(built, tmp_path):
    source = clone_recursively(built.settings["repo"], tmp_path / "pytorch")
    before = contents_of(source)
    ws = Workspace(tmp_path / "ws", built.settings)
    ws.command = [Path(sys.executable).with_name("doit")]
    # File modes do not stop root, but a read-only mount does.
    mount = 'mount --bind -o ro "$0" "$0"; test ! -w "$0"; exec "$@"'
    settings = [f"workspace={ws.root}", f"source={source}", "patches=op_api_log", "ccache=false"]
    ws.run("build_torch_npu", *settings, before=["unshare", "--mount", "sh", "-ec", mount, source], cwd=CHECKOUT)
    assert [check["result"] for check in ws.manifest["checks"]] == ["passed"] * 3
    assert "cloning\nantares-test" in ws.log("verify:device")
    assert ws.sha256 == built.sha256
    assert contents_of(source) == before


def test_the_quarantine_ends_the_mount_h_clash(built, tmp_path):
    ws = Workspace(tmp_path, built.settings)
    ws.run("gcc", "quarantine=false")
    fixed = next(ws.root.glob("work/gcc/prefix/lib/gcc/*/*/include-fixed"))
    # Debian's GCC writes its copy to a multiarch folder in which it never looks; openEuler's has it here.
    write(fixed / "sys/mount.h", next(fixed.glob("*/sys/mount.h")).read_bytes())
    probe = write(tmp_path / "probe.c", "#include <sys/mount.h>\n#include <linux/fs.h>\n")

    def compile_probe():
        return subprocess.run([ws.root / "work/gcc/bin/gcc", "-fsyntax-only", probe], capture_output=True)

    clash = compile_probe()
    assert clash.returncode
    assert (
        json.loads(ws.run("explain", "-", "--json", input=clash.stderr).output)["diagnoses"][0]["id"]
        == "include-fixed-mount-h"
    )
    ws.run("gcc", "quarantine=true")
    assert compile_probe().returncode == 0
    ws.run("gcc", "quarantine=false")
    assert compile_probe().returncode


def test_toolchains_restored_elsewhere_work_with_the_first_ones_deleted(built, tmp_path):
    for name in ("gcc", "cmake"):
        shutil.rmtree(built.root / "work" / name / "prefix")
    ws = Workspace(tmp_path / "elsewhere", built.settings)
    write(ws.root / "project/main.cpp", '#include <iostream>\nint main() { std::cout << "GCC " << __GNUC__ << "\\n"; }')
    write(ws.root / "project/CMakeLists.txt", "project(hello CXX)\nadd_executable(hello main.cpp)\n")
    ws.recipe(
        "needs: [gcc, cmake]\nsteps: [{name: go, run: 'cmake --version; cmake {{ workspace }}/project; make; ./hello'}]"
    )
    try:
        assert not {"gcc:make", "cmake:make"} & set(ws.run("hello").ran)
        assert "cmake version 3.18.4" in ws.log("hello:go")
        assert "\nGCC 11\n" in ws.log("hello:go")
    finally:
        built.run("build_torch_npu")


def test_explain_says_nothing_on_the_real_healthy_logs(built):
    logs = [log for run in built.runs() for log in run.glob("*.log") if log.read_bytes().endswith(b"exit status 0\n")]
    assert {"gcc.make.log", "cmake.make.log"} <= {log.name for log in logs}
    for log in logs:
        found = json.loads(built.run("explain", log, "--json").output)
        assert (found["diagnoses"], found["first_error"]) == ([], []), log


def test_a_second_build_that_differs_in_every_way_gives_the_same_wheel(built, tmp_path):
    from tests.recipes.test_reproducible import build_differently

    assert build_differently(built, tmp_path).sha256 == built.sha256


def test_the_published_wheel_passes_the_checks_as_unpatched(real):
    python = "{}.{}".format(*sys.version_info)
    arch = real.published_wheel().stem.rpartition("_2_28_")[2]
    check = [
        sys.executable,
        SCRIPTS / "verify/check_wheel.py",
        real.published_wheel(),
        f"--python={python}",
        f"--arch={arch}",
    ]
    assert "the wheel is unpatched" in subprocess.check_output([*check, "--torchair", "--rpc"], text=True)
    assert "lacks the patch" in subprocess.run([*check, "--patches=op_api_log"], capture_output=True, text=True).stderr


def test_packing_takes_the_builders_paths_out_of_the_published_wheel(real, tmp_path):
    packed = Packer(0, normalise=normalise_member).repack(real.published_wheel(), tmp_path)
    before, after = members(real.published_wheel()), members(packed)

    def with_paths(files):
        return [
            n
            for n, text in files.items()
            if n.endswith(".h") and (b"/workspace/pytorch" in text or b"/opt/_internal" in text)
        ]

    assert len(with_paths(before)) >= 4
    assert with_paths(after) == []
    (tmp_path / "uv.a").write_bytes(after["torch_npu/lib/libtensorpipe_uv.a"])
    listing = subprocess.check_output(["ar", "tv", tmp_path / "uv.a"], text=True, env={"TZ": "UTC", "PATH": "/usr/bin"})
    assert listing.count("1970") == listing.count("\n") > 10


def test_an_include_that_a_quick_build_added_is_known_to_cmake_3_18_afterwards(built, demo):
    demo.run(f"cmake={built.root}/work/cmake/prefix")
    file = demo.clone / "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"
    write(file, '#include "torch_npu/csrc/core/Limits.h"\n' + file.read_text().replace("a * b", "kLongestTensor"))
    assert "skipping the generators" in demo.run().output
    header = demo.clone / "torch_npu/csrc/core/Limits.h"
    write(header, header.read_text().replace("16", "12"))
    demo.run()
    assert demo.python("one = torch.tensor([1.0]); print(torch.npu.call('mul', one, one).tolist())") == "[12.0]"


def test_headers_that_cmake_3_18_does_not_scan_leave_no_stale_object(built, demo):
    from tests.recipes.test_edits import edit_headers_that_cmake_does_not_scan

    demo.configure(ccache="false")
    edit_headers_that_cmake_does_not_scan(demo, built.root / "work/cmake/prefix")


def test_each_kind_of_change_runs_only_its_stages_with_cmake_3_18(built, demo):
    from tests.recipes.test_stages import walk_through_the_kinds_of_change

    demo.configure(cmake=built.root / "work/cmake/prefix")
    walk_through_the_kinds_of_change(demo)
