"""The order of compiles, and what their timings say of a larger machine."""

from harness import write

from npubuild.compile.objects import Unit
from npubuild.compile.pool import slowest_first
from npubuild.compile.targets import Targets
from npubuild.report import replay


def test_known_times_decide_the_order_and_else_the_sizes(tmp_path):
    sizes = {"small": 1, "large": 100, "slow": 2}
    batches = [[Unit(write(tmp_path / name, "x" * size), *[""] * 6)] for name, size in sizes.items()]

    def order(seconds):
        return [batch[0].source.name for batch in slowest_first(batches, seconds)]

    assert order({}) == ["large", "slow", "small"]
    assert order({tmp_path / "slow": 9, tmp_path / "large": 1}) == ["slow", "small", "large"]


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
