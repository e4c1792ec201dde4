"""The order of compiles, and what their timings say of a larger machine."""

import os
import shutil
import subprocess

import pytest
from harness import write

from benchmarks.replay import seconds_on
from npubuild.incremental.objects.builder import expected_costs
from npubuild.incremental.objects.targets import ask_for_targets, read_targets
from npubuild.incremental.tracing.watcher import Invocation
from npubuild.report.longest_chain import longest_chain


def test_the_costliest_files_come_first(tmp_path):
    sizes = {"small": 1, "large": 100, "slow": 2}
    sources = [write(tmp_path / name, "x" * size) for name, size in sizes.items()]

    def order(seconds):
        costs = expected_costs(sources, seconds)
        return [source.name for source in sorted(costs, key=costs.get, reverse=True)]

    assert order({}) == ["large", "slow", "small"]
    assert order({tmp_path / "slow": 9, tmp_path / "large": 1}) == ["slow", "small", "large"]


def targets_of(folder, commands):
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    write(folder / "a.c", "")
    write(folder / "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.18)\nproject(p C)\n{commands}\n")
    ask_for_targets(folder / "build")
    subprocess.run(["cmake", "-G", "Unix Makefiles", ".."], cwd=folder / "build", check=True, capture_output=True)
    return [target.folder for target in read_targets(Invocation(["make"], str(folder / "build"), os.environ)).values()]


def test_a_library_that_is_linked_by_its_path_is_made_first(tmp_path):
    commands = """
        add_library(a SHARED a.c)
        add_library(b SHARED a.c)
        target_link_libraries(a ${CMAKE_BINARY_DIR}/libb.so)
    """
    assert targets_of(tmp_path, commands) == ["CMakeFiles/b.dir", "CMakeFiles/a.dir"]


def test_a_target_that_all_does_not_need_is_left_out(tmp_path):
    write(tmp_path / "sub/CMakeLists.txt", "add_library(b ../a.c)\n")
    write(tmp_path / "fmt/CMakeLists.txt", "add_library(fmt ../a.c)\n")
    commands = """
        add_subdirectory(sub)
        add_subdirectory(fmt EXCLUDE_FROM_ALL)
        add_library(a a.c)
        target_link_libraries(a b)
    """
    assert targets_of(tmp_path, commands) == ["sub/CMakeFiles/b.dir", "CMakeFiles/a.dir"]


def test_the_replay_spreads_parts_over_the_cpus_down_to_the_slowest():
    stages = [
        {"name": "generate", "seconds": 30, "parts": {}},
        {"name": "compile", "seconds": 700, "parts": {"a/big.cpp": 100} | {f"{n}.cpp": 60 for n in range(127)}},
    ]
    assert [seconds_on(cpus, stages) for cpus in (1, 64, 640)] == [30 + 100 + 127 * 60, 30 + 160, 30 + 100]
    assert longest_chain(stages) == [("generate", 30), ("compile: big.cpp", 100)]
