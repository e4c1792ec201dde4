"""The order of compiles, and what their timings say of a larger machine."""

from harness import write

from npubuild.compile.pool import Estimate, expected_costs
from npubuild.compile.targets import Targets
from npubuild.report import replay


def test_the_costliest_files_come_first(tmp_path):
    sizes = {"small": 1, "large": 100, "slow": 2}
    sources = [write(tmp_path / name, "x" * size) for name, size in sizes.items()]

    def order(seconds):
        costs = expected_costs(sources, seconds)
        return [source.name for source in sorted(costs, key=costs.get, reverse=True)]

    assert order({}) == ["large", "slow", "small"]
    assert order({tmp_path / "slow": 9, tmp_path / "large": 1}) == ["slow", "small", "large"]


def test_no_time_is_shown_while_only_the_slowest_files_are_done():
    estimate = Estimate(jobs=2)
    for _ in range(5):
        estimate.add(cost=10, seconds=300)
    assert estimate.seconds_left([1] * 995, []) is None
    for _ in range(195):
        estimate.add(cost=2, seconds=12)
    assert estimate.seconds_left([1] * 800, []) == 800 * 6 / 2


def test_a_library_that_is_linked_by_its_path_is_made_first(tmp_path):
    write(tmp_path / "CMakeFiles/Makefile2", "all: CMakeFiles/a.dir/all\nall: CMakeFiles/b.dir/all\n")
    write(tmp_path / "CMakeFiles/a.dir/build.make", f"liba.so: {tmp_path}/libb.so\nCMakeFiles/a.dir/build: liba.so\n")
    write(tmp_path / "CMakeFiles/b.dir/build.make", "libb.so: b.o\nCMakeFiles/b.dir/build: libb.so\n")
    assert Targets(tmp_path).in_order == ["CMakeFiles/b.dir", "CMakeFiles/a.dir"]


def test_a_target_that_all_does_not_need_is_left_out(tmp_path):
    rules = ["all: CMakeFiles/a.dir/all", "all: sub/all", "sub/all: sub/CMakeFiles/b.dir/all"]
    rules += ["CMakeFiles/a.dir/all: sub/CMakeFiles/b.dir/all", "fmt/all: fmt/CMakeFiles/fmt.dir/all"]
    write(tmp_path / "CMakeFiles/Makefile2", "\n".join(rules))
    assert Targets(tmp_path).in_order == ["sub/CMakeFiles/b.dir", "CMakeFiles/a.dir"]


def test_the_replay_spreads_parts_over_the_cpus_down_to_the_slowest():
    stages = [
        {"name": "generate", "seconds": 30, "parts": {}},
        {"name": "compile", "seconds": 700, "parts": {"a/big.cpp": 100} | {f"{n}.cpp": 60 for n in range(127)}},
    ]
    assert [replay.seconds_on(cpus, stages) for cpus in (1, 64, 640)] == [30 + 100 + 127 * 60, 30 + 160, 30 + 100]
    assert replay.longest_chain(stages) == [("generate", 30), ("compile: big.cpp", 100)]
