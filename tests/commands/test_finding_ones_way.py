"""The workspace is found from inside it, and help and list are fit to read."""

import re

import pytest
from harness import write

from npubuild.core import unknown
from npubuild.workspace.project import workspace_around


def test_a_command_in_the_checkout_finds_its_workspace(reference):
    inside = reference.clone / "torch_npu/csrc"
    assert "Nothing to do" in reference.run(cwd=inside).output
    assert reference.run("exec", "--", "pwd", cwd=inside).output.strip() == str(inside)
    assert not (inside / "work").exists()


def test_each_folder_leads_to_its_own_workspace(tmp_path):
    for name in ("outer", "outer/work/demo"):
        write(tmp_path / name / "work/.npubuild/settings.json", "")
    write(tmp_path / "outer/new/npubuild.yaml", "")
    write(tmp_path / "mine/deep/file", "")
    (tmp_path / "mine/compile_commands.json").symlink_to(tmp_path / "outer/work/torch_npu/compile_commands.json")
    found = {
        "outer/work/demo/logs": "outer/work/demo",
        "outer/new": "outer/new",
        "mine/deep": "outer",
        "other": "other",
    }
    assert {name: workspace_around(tmp_path / name) for name in found} == {k: tmp_path / v for k, v in found.items()}


def test_list_is_a_narrow_outline_of_the_recipes(reference):
    assert max(map(len, reference.run("list").output.splitlines())) <= 80
    lines = reference.run("list", "--all").output.splitlines()
    assert max(map(len, lines)) <= 80
    for line in lines:
        if not line.startswith(" "):
            recipe = line.split()[0]
        elif step := re.match(r"  (\w+):", line):
            assert step[1] == recipe


def test_a_new_user_is_told_what_is_to_come(reference):
    tasks = reference.run("help").output.partition("Tasks:")[2].partition("\n\n")[0]
    assert {"build_extension", "build_op_project", "build_opbase", "build_ops_transformer"} < set(tasks.split())
    assert "soc=" in reference.run("help", "build_extension").output
    assert f"edit {reference.clone} " in reference.first.output
    assert f"Edit {reference.clone}" in reference.run("shell", "torch_npu:build").output
    notice = reference.first.output.partition("start ")[0]
    assert re.findall(r"^  (\w+):", notice, re.MULTILINE) == ["gcc", "cmake", "torch_npu"]
    numbers = [int(number) for number in re.findall(r"^start .*? \[(\d+)/", reference.first.output, re.MULTILINE)]
    assert numbers == sorted(numbers)


def test_the_disk_that_a_first_build_needs_leaves_out_the_precompiled_headers(reference):
    def needed(*words):
        return float(re.search(r"needs about ([\d.]+) GiB", reference.run("doctor", *words, status=None).output)[1])

    assert needed() == needed("pch=false") < 8


@pytest.mark.parametrize(("typed", "meant"), [("biuld_torch_npu", True), ("Status", True), ("statistics", False)])
def test_only_a_near_name_is_suggested(typed, meant):
    assert ("Did you mean" in unknown("name", typed, ["build_torch_npu", "status"]).fix) == meant
