"""Generates a project in the proportions of a real build of torch_npu v2.7.1-26.0.0.

It has a share of the real count of compiled files. Each file's cost, the generators' time, the tree and the wheel are
of full size.
"""

import keyword
import random
import subprocess
import zipfile
from pathlib import Path

from harness import write

from benchmarks.operators import GENERATED, KINDS, source_of, write_headers

GENERATOR_SECONDS = 31
_TORCHAIR_FILES = 40
# For each repository: a folder, a count of files, their ending and their mean size. Those under torch_npu/ and
# python/ reach the wheel.
_FILLER = {
    "pytorch": [
        ("torch_npu/filler", 420, ".py", 13_000),
        ("torch_npu/csrc/filler", 250, ".h", 8_000),
        ("test", 1_400, ".py", 8_000),
        ("docs", 560, ".md", 8_000),
    ],
    "op-plugin": [("test", 2_200, ".py", 8_000), ("docs", 750, ".md", 8_000)],
    "torchair": [("python", 1_126, ".py", 5_500), ("tests", 600, ".py", 8_000)],
    "Tensorpipe": [("filler", 240, ".cc", 8_000)],
}
_COSTLY_GENERATOR = '''\
"""Writes the costly generated files. As upstream's, the first depends on the order of a set."""

import time
from pathlib import Path

for _ in range({naps}):  # short naps, since one long sleep would go on while the build is paused
    time.sleep(0.02)
order = "".join(f"int registered_{{name}};\\n" for name in set("abcdefghijklmnop"))
operators = Path("third_party/op-plugin/op_plugin/config/op_plugin_functions.yaml").read_text()
endings = [order, f"int operator_count = {{len(operators.splitlines())}};\\n"]
for number, body in enumerate({bodies!r}):
    text = body + (endings[number] if number < len(endings) else "")
    path = Path(f"torch_npu/csrc/aten/RegisterMore{{number}}.cpp")
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
'''
_TORCHAIR_SCRIPT = """\
set -e
cd "$(dirname "$0")"
rm -rf build
mkdir -p build "$1"
git submodule update --init --recursive
cd build
cmake .. "-DTORCH=$(python -c 'import torch; print(torch.__path__[0])')"
make -j8
cp libtorchair.so "$1/_torchair.so"
cp -r ../python/. "$1"
echo "torchair was built"
"""
_TORCHAIR_CMAKE = """\
cmake_minimum_required(VERSION 3.18)
project(torchair CXX)
add_compile_options(-O2 -std=c++17)
include_directories(${PROJECT_SOURCE_DIR} ${TORCH}/include)
file(GLOB SOURCES core/*.cpp)
add_library(torchair SHARED ${SOURCES})
"""


class Project:
    """`RealInputs.stand_in` calls it with each repository."""

    def __init__(self, share: float, published_wheel: Path, folder: Path) -> None:
        self.share, self.published_wheel, self.folder = share, published_wheel, folder

    def __call__(self, name: str, repository: Path) -> None:
        chance = random.Random(name)
        for folder, count, ending, size in _FILLER.get(name, ()):
            for number in range(count):
                write(repository / folder / f"part{number % 40}/file_{number}{ending}", _prose(chance, ending, size))
        if name == "op-plugin":
            self.add_operators(repository)
        elif name == "torchair":
            self.add_torchair(repository)
        elif name == "pytorch":
            self.add_costly_generator(repository)
            self.add_ballast(repository)

    def count(self, real: int) -> int:
        return max(1, round(real * self.share))

    def add_operators(self, plugin: Path) -> None:
        write_headers(plugin)
        number = 0
        for name, kind in KINDS.items():
            for _ in range(self.count(kind.real_count)):
                text = source_of(kind, number, in_a_group=name != "ungrouped")
                write(plugin / f"op_plugin/ops/{name}_{number:04}.cpp", text)
                number += 1

    def add_torchair(self, torchair: Path) -> None:
        (torchair / "op_plugin/utils").mkdir(parents=True)
        write_headers(torchair)
        for number in range(self.count(_TORCHAIR_FILES)):
            write(torchair / f"core/part{number}.cpp", source_of(KINDS["aclops"], number))
        write(torchair / "build.sh", _TORCHAIR_SCRIPT)
        write(torchair / "CMakeLists.txt", _TORCHAIR_CMAKE)

    def add_costly_generator(self, top: Path) -> None:
        numbers = range(2000, 2000 + self.count(GENERATED.real_count))
        bodies = [source_of(GENERATED, number, in_a_group=False) for number in numbers]
        write(top / "torchnpugen/costly.py", _COSTLY_GENERATOR.format(naps=GENERATOR_SECONDS * 50, bodies=bodies))
        script = top / "generate_code.sh"
        write(script, f"$1 torchnpugen/costly.py\n{script.read_text()}")

    def add_ballast(self, top: Path) -> None:
        """The published library's bytes are linked in as data, so that ours is as large and as hard to compress."""
        with zipfile.ZipFile(self.published_wheel) as wheel:
            write(self.folder / "ballast", wheel.read("torch_npu/lib/libtorch_npu.so"))
        link = ["ld", "-r", "-z", "noexecstack", "-b", "binary", "ballast", "-o", "ballast.o"]
        subprocess.run(link, cwd=self.folder, check=True)
        lists = top / "CMakeLists.txt"
        write(lists, f"{lists.read_text()}target_link_libraries(torch_npu {self.folder}/ballast.o)\n")


def _prose(chance: random.Random, ending: str, mean_bytes: int) -> str:
    """Comment lines that compress about as well as source code."""
    start = "# " if ending == ".py" else "// "
    lines = [" ".join(chance.choices(keyword.kwlist, k=10)) for _ in range(chance.randrange(mean_bytes // 29))]
    return "".join(f"{start}{line}\n" for line in lines)
