import os
import sys

import pytest
from harness import CHECKOUT, write

from npubuild.ascend.matrix import Matrix
from npubuild.core import Problem
from npubuild.host import system
from npubuild.host.pythons import Python, choose_python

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
        (
            {"memory.max": f"{32 << 30}\n", "memory.stat": f"anon {9 << 30}\nfile {20 << 30}\nshmem {1 << 30}\n"},
            640,
            22,
        ),
        (
            {
                "memory/x/memory.limit_in_bytes": f"{32 << 30}\n",
                "memory/x/memory.stat": f"shmem 0\ntotal_rss {2 << 30}\ntotal_shmem {1 << 30}\n",
            },
            640,
            29,
        ),
    ],
)
def test_container_limits_hold_in_either_cgroup_version(tmp_path, monkeypatch, files, cpus, gib):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(640))
    root_with(tmp_path / "sys/fs/cgroup", files)
    meminfo = f"MemTotal: {2000 << 20} kB\nMemAvailable: {1000 << 20} kB\n"
    root_with(tmp_path / "proc", {"meminfo": meminfo, "self/cgroup": "4:memory:/x\n2:cpu,cpuacct:/x\n0::/a/b\n"})
    assert (system.usable_cpus(tmp_path), system.usable_gib(tmp_path)) == (cpus, gib)


def test_a_supported_python_that_is_on_the_box_is_chosen():
    on_box = [Python("/a", "3.14", True), Python("/b", "3.11", False), Python("/c", "3.12", True)]
    assert choose_python("", release(DEFAULT).pythons, on_box).path == "/c"
    with pytest.raises(Problem, match=r"not 3.14\nPass python=3.12"):
        choose_python("3.14", release(DEFAULT).pythons, on_box)
    assert choose_python(sys.executable, ["{}.{}".format(*sys.version_info)], []).path == os.path.realpath(
        sys.executable
    )
