"""What a person sees and types in their first hour."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import Workspace, replace, wait_for, write

from npubuild.demo.inputs import BRANCH, NOTICE, git
from npubuild.engine.jobs import jobs_that_fit
from npubuild.kinds import all_kinds
from npubuild.recipe.load import load_recipes

ADD = "third_party/op-plugin/op_plugin/ops/AddKernelNpuOpApi.cpp"
TORCHAIR = "third_party/torchair/torchair/build.sh"


@pytest.mark.parametrize(
    ("words", "setting"),
    [
        (["-j500"], "jobs=500"),
        (["-j", "8"], "jobs=8"),
        (["build_torch_npu", "--python=3.12"], "python=3.12"),
        (["--disable_torchair"], "torchair=false"),
        (["--locked"], "locked=true"),
    ],
)
def test_an_option_of_another_tool_gets_our_name(ws, words, setting):
    assert ws.run(*words, status=2).output.endswith(f"Write it as a setting: {setting}\n")


def test_the_command_to_go_on_leaves_out_the_setting_that_failed(demo):
    output = demo.run("clone:fetch", "branch=nothing", "jobs=1", status=1).output
    assert re.search(r"To go on from here:\n.*npubuild clone:fetch jobs=1\nThat leaves out branch=nothing", output)


def test_a_build_has_one_count_of_steps(reference, demo):
    counts = {event["of"] for event in reference.first.events if "of" in event}
    for workspace in (demo, reference):
        counts.add(int(re.search(r"of (\d+) steps", workspace.run("status").output)[1]))
        counts.add(len(re.findall(r"^  \w+:\w+ ", workspace.run("list").output, re.MULTILINE)))
    counts.add(int(re.search(r"of (\d+)</b>steps", (reference.runs()[-1] / "report.html").read_text())[1]))
    assert len(counts) == 1


def test_list_and_versions_fit_a_screen_with_the_default_first(ws, reference):
    listed = ws.run("list").output.splitlines()
    assert listed[0].startswith("build_torch_npu")
    assert len(listed) <= 40
    for workspace in (ws, reference):
        versions = workspace.run("versions").output.splitlines()
        assert versions[3].startswith(BRANCH)
        assert len(versions) <= 30
    everything = ws.run("versions", "--all").output
    assert everything.index("v2.10.0-26.0.0") < everything.index("v2.1.0-7.0.0")


def test_the_way_to_save_gccs_build_is_named_before_it_begins(reference, demo):
    before = reference.first.output.partition("start ")[0]
    assert re.search(r"This machine's GCC [\d.]+ .*gcc=system would", before)
    assert "wheel=published" in before
    assert "gcc=system" not in demo.run("gcc").output  # the cache has it


def test_git_ignores_a_workspaces_folders_but_not_one_that_was_there(ws):
    git(ws.root, "init")
    write(ws.root / "dist/mine.txt", "")
    ws.recipe("steps: [{name: a, run: 'touch made {{ cache }}/kept'}]")
    ws.run("hello")
    assert git(ws.root, "status", "--porcelain").split() == ["??", "dist/", "??", "npubuild.yaml", "??", "recipes/"]


def test_the_demos_report_says_that_it_used_stand_ins(tmp_path, reference):
    Workspace(tmp_path).run("demo", "gcc:download")
    assert NOTICE in (tmp_path / "work/demo/logs/latest/report.html").read_text()
    assert NOTICE not in (reference.runs()[-1] / "report.html").read_text()


@pytest.mark.parametrize("gib", [8, 16, 32, 64, 256])
def test_the_first_wave_of_real_files_fits_the_memory(gib):
    steps = load_recipes([Path(__file__).parents[2] / "recipes"], all_kinds())["torch_npu"].steps
    jobs = jobs_that_fit(640, gib, next(step.heavy for step in steps if step.heavy))
    measured_peaks = [5.0, 2.5, 2.0, 1.8, 1.5] + [1.49] * 640
    assert jobs >= 1
    assert sum(measured_peaks[:jobs]) <= gib


def test_env_sh_sources_the_script_of_ascendnpu_ir_after_canns(demo, tmp_path):
    home = tmp_path / "cann"
    write(home / "share/info/runtime/version.info", "Version=9.0.0\n")
    # Stand-ins. As the real one does, CANN's takes its own folders off PATH.
    write(home / "set_env.sh", f"PATH=$(echo $PATH | tr : '\\n' | grep -v ^{home} | paste -sd:)\n")
    write(home / "share/info/ascendnpu-ir/bin/set_env.sh", f"PATH={home}/tools/bishengir/bin:$PATH\n")
    demo.run("install:env", f"cann={home}")
    path = subprocess.check_output(["bash", "-c", "source env.sh; echo $PATH"], cwd=demo.root, text=True)
    assert f"{home}/tools/bishengir/bin" in path


def test_a_compile_error_is_shown_while_torchair_still_runs(cloned):
    release, console = cloned.root / "release", cloned.root / "console"
    replace(cloned.clone / TORCHAIR, "cmake --version", f"until [ -e {release} ]; do sleep .1; done")
    replace(cloned.clone / ADD, "a + b", "a + misspelt")
    with open(console, "w") as file:
        run = cloned.start("torch_npu", stdout=file)
    try:
        wait_for(lambda: "misspelt" in console.read_text())
        assert f"{cloned.clone / ADD}:" in console.read_text()
        assert "(torchair" in wait_for(lambda: cloned.run("status").output)
        assert run.poll() is None
    finally:
        release.touch()
    assert run.wait() == 1


def test_a_header_that_torchair_has_yet_to_write_is_no_error(cloned):
    late = "third_party/op-plugin/op_plugin/ops/late.h"
    # Longer than the console waits before it shows an error.
    replace(cloned.clone / TORCHAIR, "cmake --version", f"sleep 6; touch ../../../{late}")
    write(cloned.clone / ADD, '#include "late.h"\n' + (cloned.clone / ADD).read_text())
    assert "First error" not in cloned.run("torch_npu").output
