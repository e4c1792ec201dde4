"""`doctor`, and the checks before a build."""

import json
import shutil

import pytest
from harness import Workspace, write
from servers import serving

DEFAULT = "v2.7.1-26.0.0"


def root_with(root, files):
    for name, content in files.items():
        write(root / name, content, 0o755)
    return root


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("sleep 2.5; echo '| 0  910B4 | OK | 1 |'", "npu-smi to answer"),
        ("echo 'dcmi failed. ret is -8020'; exit 1", "Another container"),
        ("kill -SEGV $$", "npu-smi failed"),
    ],
)
def test_a_slow_or_failing_npu_smi_is_only_a_finding(ws, tmp_path, script, finding):
    root = root_with(tmp_path / "root", {"usr/local/sbin/npu-smi": f"#!/bin/sh\n{script}\n"})
    assert finding in ws.run("doctor", f"host_root={root}", "ignore_checks=disk", status=None).output
    assert list(ws.root.iterdir()) == []


def test_doctor_describes_the_machine(reference):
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


def test_a_full_disk_stops_each_build_that_is_not_overridden(ws):
    ws.recipe("checks: {disk: 99999999}\nsteps: [{name: a, run: ':'}]")
    assert "the build needs" in ws.run("hello", status=2).output
    ws.run("hello", "ignore_checks=disk")
    ws.run("forget", "hello")
    ws.run("hello", status=2)


def test_bishengs_headers_reach_only_env_sh(demo, tmp_path):
    root = shutil.copytree(demo.settings["host_root"], tmp_path / "root", symlinks=True)
    (root / "usr/include/c++/12/aarch64-openEuler-linux").mkdir(parents=True)
    demo.run(f"host_root={root}")
    path = demo.python("import os; print(os.environ['CPLUS_INCLUDE_PATH'])")
    assert path == f"{root}/usr/include/c++/12:{root}/usr/include/c++/12/aarch64-openEuler-linux"
    assert "CPLUS_INCLUDE_PATH" not in demo.log("torch_npu:build")


@pytest.mark.parametrize(
    "check",
    ["disk: lots", "memory: [1, {a: b}]", "paths: {a: b}", "required: words", "required: [{problem: only}]"],
)
def test_wrong_arguments_of_a_check_get_their_line(ws, check):
    ws.recipe(f"checks:\n  {check}\nsteps: [{{name: a, run: ':'}}]")
    assert "hello.yaml:3: the check" in ws.run("hello", status=2).output


def test_a_chip_that_is_not_known_is_shown_by_its_name(ws, tmp_path):
    table = "| NPU Name | Health | Power |\n| Chip Device | Bus-Id | Memory |\n| 7 310 | OK | 1 |\n| 0 3 | NA | 5 / 9 |"
    root = root_with(tmp_path / "root", {"usr/local/sbin/npu-smi": f"#!/bin/sh\necho '{table}'\n"})
    assert "310, OK, 5/9 MB" in ws.run("doctor", f"host_root={root}", status=None).output
