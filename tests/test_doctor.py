"""Probes of the box, the checks before a build, and the version matrix."""

import json
import os
import shutil
import sys

import pytest
from harness import CHECKOUT, Workspace, write
from inspect_checkout import require_no_pointers, torch_requirement
from servers import serving
from use_gcc import runtime_folder

from npubuild.diagnose.matrix import BROKEN, SUPPORTED, UNKNOWN, Matrix, version_of
from npubuild.errors import Problem
from npubuild.host import cann, npus, system
from npubuild.host.pythons import Python, choose

MATRIX = Matrix(CHECKOUT / "recipes/data/matrix.yaml")
DEFAULT = "v2.7.1-26.0.0"


def root_with(root, files):
    for name, content in files.items():
        write(root / name, content, 0o755)
    return root


def release(name):
    return MATRIX.find(name, DEFAULT)


@pytest.mark.parametrize(
    ("files", "cpus", "gib"),
    [
        ({}, 640, 1000),
        ({"cpu.max": "max 100000\n", "memory.max": "max\n"}, 640, 1000),
        ({"cpu.max": "2350000 100000\n", "memory.max": f"{64 << 30}\n"}, 24, 64),
        ({"a/cpu.max": "800000 100000\n", "a/b/cpu.max": "max 100000\n", "a/b/memory.max": f"{8 << 30}\n"}, 8, 8),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, 640, 1000),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "1600000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, 16, 1000),
        ({"memory/x/memory.limit_in_bytes": f"{32 << 30}\n"}, 640, 32),
    ],
)
def test_container_limits_in_cgroup_v1_and_v2(tmp_path, monkeypatch, files, cpus, gib):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(640))
    root_with(tmp_path / "sys/fs/cgroup", files)
    meminfo = f"MemTotal: {2000 << 20} kB\nMemAvailable: {1000 << 20} kB\n"
    root_with(tmp_path / "proc", {"meminfo": meminfo, "self/cgroup": "4:memory:/x\n2:cpu,cpuacct:/x\n0::/a/b\n"})
    assert (system.usable_cpus(tmp_path), system.usable_gib(tmp_path)) == (cpus, gib)


def test_both_cann_layouts_side_by_side_in_an_image_with_absolute_links(tmp_path):
    ascend = root_with(
        tmp_path / "usr/local/Ascend",
        {
            "cann-9.0.0/aarch64-linux/ascend_toolkit_install.info": "innerversion=V1\nversion=9.0.0\n",
            "cann-9.0.0/set_env.sh": "",
            "cann-9.0.0/tools/bisheng_compiler/bin/bisheng": "",
            "ascend-toolkit/8.1.RC1/toolkit/version.info": "Version=7.7.0.1\r\nversion_dir=8.1.RC1\r\n",
            "ascend-toolkit/8.1.RC1/opp_kernel/version.info": "Version=7.7.0.1\nversion_dir=8.1.RC1\n",
            "ascend-toolkit/latest/version.cfg": "",
            "ascend-toolkit/set_env.sh": "",
        },
    )
    (ascend / "cann").symlink_to("/usr/local/Ascend/cann-9.0.0")
    for name in ("toolkit", "opp_kernel"):
        (ascend / "ascend-toolkit/latest" / name).symlink_to(f"../8.1.RC1/{name}")
    new, old = cann.find_canns(tmp_path)
    assert (new.version, new.set_env, new.operators) == ("9.0.0", f"{ascend}/cann-9.0.0/set_env.sh", "")
    assert new.bisheng.endswith("/bisheng")
    assert (old.version, old.set_env, old.operators) == ("8.1.RC1", f"{ascend}/ascend-toolkit/set_env.sh", "8.1.RC1")


def test_npu_smi_with_two_chips_on_a_card_and_a_process_table():
    table = """
| NPU   Name      | Health       | Power(W)   Temp(C)           Hugepages-Usage(page) |
| Chip  Phy-ID    | Bus-Id       | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB)         |
| 3     Ascend910 | OK           | 170.0      40                0    / 0              |
| 0     6         | 0000:10:00.0 | 0          0    / 0          3000 / 65536          |
| 3     Ascend910 | Alarm        | -          41                0    / 0              |
| 1     7         | 0000:11:00.0 | 80         0    / 0          60000/ 65536          |
| NPU   Chip      | Process id   | Process name  | Process memory(MB)                 |
| 3     1         | 4242         |               | 57000                              |
"""
    assert npus.parse_smi(table) == [
        npus.Npu(3, 0, "Ascend910", "A3", "OK", 3000, 65536, False),
        npus.Npu(3, 1, "Ascend910", "A3", "Alarm", 60000, 65536, True),
    ]
    assert [npus.family_of(name) for name in ("910B2C", "910B", "910ProB", "310P3", "new")] == [
        "A2",
        "910",
        "910",
        "310P",
        "unknown",
    ]


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("exec sleep 100", "did not answer"),
        ("echo 'dcmi failed. ret is -8020'; exit 1", "Another container"),
        ("kill -SEGV $$", "npu-smi failed"),
    ],
)
def test_a_hanging_or_failing_npu_smi_is_a_finding_and_doctor_only_reads(ws, tmp_path, script, finding):
    root = root_with(tmp_path / "root", {"usr/local/sbin/npu-smi": f"#!/bin/sh\n{script}\n"})
    assert finding in ws.run("doctor", f"host_root={root}", "ignore_checks=disk", status=None).output
    assert list(ws.root.iterdir()) == []


def test_doctors_json_and_docker_flags_and_the_snapshot_in_the_logs(reference):
    found = json.loads(reference.run("doctor", "--json").output)
    assert (found["cann"]["version"], found["driver"]["version"]) == ("9.0.0", "25.5.2")
    assert [(npu["name"], npu["family"]) for npu in found["npus"]] == [("910B4", "A2")]
    assert "--device /dev/davinci0 \\\n" in reference.run("doctor", status=None).output
    assert json.loads((reference.root / "logs/latest/box.json").read_text())["npus"] == found["npus"]
    versions = reference.run("versions").output
    assert (DEFAULT in versions, "v2.1.0" in versions) == (True, False)


def test_mirrors_are_reached_only_on_request(demo):
    asked = []
    with serving(lambda request: asked.append(request.path) or request.send(404)) as base:
        demo.configure(gcc_url=f"{base}/gcc.tar.gz")
        demo.run("doctor", status=None)
        assert asked == []
        assert f"{base}/gcc.tar.gz: HTTP 404" in demo.run("doctor", "--network", status=None).output


@pytest.mark.parametrize(
    ("folder", "words", "check"),
    [("ws", ["python=3.7"], "python"), ("my ws", [], "paths"), ("ws", ["gcc=./nowhere"], "compiler")],
)
def test_a_build_that_cannot_succeed_stops_at_once_with_one_way_to_override(tmp_path, miniatures, folder, words, check):
    ws = Workspace(tmp_path / folder, miniatures)
    assert f"ignore_checks={check}" in ws.run(*words, status=2).output
    assert ws.runs() == []


def test_a_full_disk_stops_a_build_and_the_override_is_not_remembered(ws):
    ws.recipe("checks: {disk: 99999999}\nsteps: [{name: a, run: ':'}]")
    assert "the build needs" in ws.run("hello", status=2).output
    ws.run("hello", "ignore_checks=disk")
    ws.run("forget", "hello")
    ws.run("hello", status=2)


def test_bishengs_headers_reach_env_sh_and_not_the_gcc_build(demo, tmp_path):
    root = shutil.copytree(demo.settings["host_root"], tmp_path / "root", symlinks=True)
    (root / "usr/include/c++/12/aarch64-openEuler-linux").mkdir(parents=True)
    demo.run(f"host_root={root}")
    path = demo.python("import os; print(os.environ['CPLUS_INCLUDE_PATH'])")
    assert path == f"{root}/usr/include/c++/12:{root}/usr/include/c++/12/aarch64-openEuler-linux"
    assert "CPLUS_INCLUDE_PATH" not in demo.log("torch_npu:build")


def test_a_supported_python_that_is_on_the_box_is_chosen():
    on_box = [Python("/a", "3.14", True), Python("/b", "3.11", False), Python("/c", "3.12", True)]
    assert choose("", release(DEFAULT).pythons, on_box).path == "/c"
    with pytest.raises(Problem, match=r"not 3.14\nPass python=3.12"):
        choose("3.14", release(DEFAULT).pythons, on_box)
    assert choose(sys.executable, ["{}.{}".format(*sys.version_info)], []).path == os.path.realpath(sys.executable)


@pytest.mark.parametrize(
    ("text", "arch", "expected"),
    [
        ("pyyaml\r\ntorch==2.7.1\r\n", "aarch64", ("torch==2.7.1", "")),
        ("torch==2.7.1\n", "x86_64", ("torch==2.7.1+cpu", "https://download.pytorch.org/whl/cpu")),
        ("torch==2.12.0\n", "aarch64", ("torch==2.12.0+cpu", "https://download.pytorch.org/whl/cpu")),
        (
            "--extra-index-url https://h/nightly/cpu\ntorch==2.14.0.dev1+cpu",
            "aarch64",
            ("torch==2.14.0.dev1+cpu", "https://h/nightly/cpu"),
        ),
    ],
)
def test_the_torch_pin_is_the_checkouts_and_a_cpu_build(text, arch, expected):
    assert torch_requirement(text, arch) == expected


def test_an_lfs_pointer_in_dvm_is_refused(tmp_path):
    write(tmp_path / "third_party/dvm/dvm/prebuild/g_vkernel_c220_bin", "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Problem, match="lfs pull"):
        require_no_pointers(tmp_path)


def test_gccs_libstdcxx_is_used_only_where_the_systems_is_older(tmp_path):
    own, older, newer = (write(tmp_path / str(n) / f"libstdc++.so.6.0.{n}", "") for n in (29, 28, 30))
    assert (runtime_folder(own, older), runtime_folder(own, own), runtime_folder(own, newer)) == (
        str(own.parent),
        "",
        "",
    )


def test_ascends_version_forms_sort():
    names = [
        "7.0.RC1.alpha003",
        "7.0.RC1",
        "8.0.T63",
        "8.0.RC3",
        "8.0.0",
        "8.1.RC1",
        "9.0.0-beta.1",
        "9.0.0",
        "25.0.rc1",
        "25.0.rc1.1",
    ]
    assert sorted(set(names), key=version_of) == names
    assert version_of("26.0.RC1") == version_of("26.0.rc1")


def test_the_three_verdicts():
    default = release(DEFAULT)
    assert [
        MATRIX.cann_verdict(default, each).word for each in ("9.0.0", "8.3.RC1", "8.0.0", "9.0.0-beta.1", "10.0.0")
    ] == [SUPPORTED] * 2 + [UNKNOWN] * 3
    assert [MATRIX.driver_verdict("9.0.0", each).word for each in ("26.0.rc1", "25.5.2", "25.2.0")] == [
        SUPPORTED,
        SUPPORTED,
        UNKNOWN,
    ]
    assert [MATRIX.tool_verdict(default, "gcc", each).word for each in ("11.2.0", "12.2.0", "12.3.1")] == [
        SUPPORTED,
        BROKEN,
        UNKNOWN,
    ]
    assert [MATRIX.tool_verdict(default, "cmake", each).word for each in ("3.16.3", "3.27.9", "4.0.3")] == [
        BROKEN,
        SUPPORTED,
        UNKNOWN,
    ]


def test_branches_tags_and_newer_releases():
    assert release("v26.0.1-pytorch2.9.0") == release("v2.9.0-26.0.0")
    assert release("V7.2.0.1-pytorch2.1.0").branch == "v2.1.0-7.2.0"
    assert (release("v2.9.0-26.0.0").gcc, release("v2.11.0-26.1.0").pythons) == (
        "13.3.0",
        ("3.10", "3.11", "3.12", "3.13"),
    )
    assert [(each.known, each.gcc) for each in map(release, ("v2.7.1", "v2.20.0-28.0.0", "89d88d4"))] == [
        (False, "11.2.0"),
        (False, "13.3.0"),
        (False, "11.2.0"),
    ]
    assert [MATRIX.published_for(each, "2.7.1").published for each in ("9.0.0", "8.5.0", "9.1.0")] == [
        "2.7.1.post4",
        "2.7.1.post2",
        "2.7.1.post8",
    ]
