"""Whatever a person has done to the checkout, a build gives the plain script's wheel and changes no byte there."""

import os
import random
import shutil
import time

import pytest
from harness import contents_of, replace, write
from judge import assert_as_upstream

from npubuild.demo.inputs import git

PLUGIN = "third_party/op-plugin"
OPS = f"{PLUGIN}/op_plugin/ops"
YAML = f"{PLUGIN}/op_plugin/config/op_plugin_functions.yaml"
# Each repository, with files of it that reach the wheel.
REPOSITORIES = {
    ".": ["torch_npu/csrc/distributed/ProcessGroupHCCL.cpp", "torch_npu/csrc/core/Limits.h"],
    PLUGIN: ["op_plugin/ops/MulKernelNpuOpApi.cpp", "op_plugin/utils/op_api_common.h"],
    "third_party/torchair/torchair/third_party/secure_c": ["bounds.cpp"],
    "third_party/Tensorpipe": ["tensorpipe/uv.c"],
}
PATCHES = {
    "adds": "--- /dev/null\n+++ torch_npu/added.py\n@@ -0,0 +1 @@\n+ADDED = True\n",
    "changes": f"""\
--- a/{OPS}/SubKernelNpuOpApi.cpp
+++ b/{OPS}/SubKernelNpuOpApi.cpp
@@ -4,3 +4,3 @@
 {{
-    return each(left, right, [](double a, double b) {{ return a - b; }});
+    return each(left, right, [](double a, double b) {{ return b - a; }});
 }}
""",
}


class Person:
    """Each method is one thing that happens between two builds."""

    def __init__(self, ws, chance):
        self.ws, self.root, self.chance = ws, ws.clone, chance
        self.commits = {path: [git(self.root / path, "rev-parse", "HEAD")] for path in REPOSITORIES}

    def number(self):
        return self.chance.randrange(10**6)

    def edit(self, path=None):
        path = path or self.chance.choice(list(REPOSITORIES))
        file = self.root / path / self.chance.choice(REPOSITORIES[path])
        write(file, f"{file.read_text()}static int __attribute__((used)) edit_{self.number()} = 1;\n")
        # As after `cp -p`, or with a wrong clock.
        os.utime(file, (time.time() + self.chance.choice([0, -(10**6), 600]),) * 2)

    def edit_an_operator(self):
        replace(self.root / OPS / "MulKernelNpuOpApi.cpp", "{ return", f"{{ return {self.number()} +")

    def add_or_delete_a_file(self):
        file = self.root / self.chance.choice(["torch_npu/utils/extra.py", "torch_npu/csrc/core/Extra.cpp"])
        if file.exists():
            file.unlink()
        else:
            write(file, f"#define EXTRA {self.number()}\n" if file.suffix == ".py" else f"int extra = {self.number()};")

    def add_or_delete_an_operator(self):
        file, listing = self.root / OPS / "More.cpp", self.root / YAML
        write(listing, listing.read_text().replace("  - more\n", ""))
        if file.exists():
            file.unlink()
        else:
            write(file, (self.root / OPS / "AddKernelNpuOpApi.cpp").read_text().replace("op_add", "op_more"))
            write(listing, listing.read_text() + "  - more\n")

    def hide_a_header(self):
        file = self.root / "op_plugin/utils/op_api_common.h"
        if file.exists():
            file.unlink()
        else:
            write(file, (self.root / OPS / "../utils/op_api_common.h").read_text().replace("< 8", "< 9"))

    def commit(self):
        path = self.chance.choice(list(REPOSITORIES))
        self.edit(path)
        git(self.root / path, "add", "--all")
        git(self.root / path, "commit", "--message", "mine")
        self.commits[path].append(git(self.root / path, "rev-parse", "HEAD"))

    def check_out(self):
        path = self.chance.choice([path for path in REPOSITORIES if len(self.commits[path]) > 1] or [PLUGIN])
        git(self.root / path, "checkout", "--force", "--detach", self.chance.choice(self.commits[path]))

    def edit_a_generator(self):
        generator = self.root / "torchnpugen/generate.py"
        write(generator, generator.read_text() + f'write("torch_npu/made_{self.number() % 2}.py", "{self.number()}")\n')

    def edit_the_cmake_script(self):
        script = self.root / "CMakeLists.txt"
        options = f"add_compile_options(-O{self.chance.randrange(3)} -fno-{self.chance.choice(['plt', 'ident'])})\n"
        replace(script, "add_library(", options + "add_library(")

    def edit_setup_py(self):
        replace(self.root / "setup.py", '"RECORD": "",', f'"RECORD": "", "N{self.number()}": "",')

    def edit_torchairs_script(self):
        script = self.root / "third_party/torchair/torchair/build.sh"
        write(script, script.read_text() + f'echo {self.number()} > "$1/number_{self.number() % 2}.txt"\n')

    def choose_patches(self):
        names = self.chance.sample(["op_api_log", *PATCHES], self.chance.randrange(4))
        self.ws.configure(patches=",".join(names) or "none")

    def date_the_output_wrongly(self):
        when = time.time() + self.chance.choice([600, -(10**6)])
        for path in self.ws.tree.glob(self.chance.choice(["build/**/*.o", "build/**/*", "**/*.[ao]"])):
            os.utime(path, (when, when))
        self.edit()

    def kill_a_build(self):
        self.edit()
        run = self.ws.start("install:wheel")
        time.sleep(self.chance.uniform(0.2, 2.5))
        run.kill()
        run.wait()
        self.ws.run("forget", "install:wheel")  # it waits until the last of that run's processes is gone

    def delete_what_is_npubuilds(self):
        folder = self.chance.choice([self.ws.tree, self.ws.tree / "build", self.ws.root / "work/.npubuild"])
        shutil.rmtree(folder, ignore_errors=True)


ACTIONS = [name for name in vars(Person) if not name.startswith("_") and name != "number"]


class Developer(Person):
    """Each of these methods has a short path of its own, and returns words that the build's log then has."""

    def edit_python(self):
        write(self.root / "torch_npu/utils/__init__.py", f"NUMBER = {self.number()}\n")
        return "nothing is compiled"

    def edit_the_list_of_python_files(self):
        self.add_or_delete("torch_npu/utils/more/extra.py", "")
        self.edit_an_operator()  # or else a second such edit would lead back to a wheel that the cache has
        return "taken from the cache: generators"

    def edit_cpp(self):
        self.edit_an_operator()
        return "skipping the generators"

    def edit_the_list_of_cpp_files(self):
        self.edit_an_operator()
        self.add_or_delete(f"{OPS}/Extra.cpp", f"int extra_operator = {self.number()};")
        return "taken from the cache: generators"

    def edit_a_shipped_header(self):
        header = self.root / "torch_npu/csrc/core/Shipped.h"
        write(header, f"#define SHIPPED {self.number()}\n")
        return "skipping the generators"

    def edit_a_header_of_the_extension(self):
        replace(self.root / "torch_npu/csrc/core/Limits.h", "= ", f"= {self.number()} / 1000000 - 1 + ")
        return "skipping the generators"

    def edit_the_yaml(self):
        self.add_or_delete_an_operator()
        self.edit_an_operator()
        return "taken from the cache: torchair"

    def pull(self):
        self.edit_an_operator()
        for path in (PLUGIN, "."):
            git(self.root / path, "commit", "--all", "--message", "pulled")
        return "taken from the cache: generators"

    def add_or_delete(self, name, text):
        if (self.root / name).exists():
            (self.root / name).unlink()
        else:
            write(self.root / name, text)


SHORT_PATHS = [name for name in vars(Developer) if name.startswith(("edit", "pull"))]


def built_wheel(ws):
    (wheel,) = ws.root.glob("work/torch_npu/wheel/*.whl")
    return wheel.name, wheel.read_bytes()


@pytest.mark.parametrize(
    ("seed", "builds"), [(0, 4), *(pytest.param(seed, 11, marks=pytest.mark.slow) for seed in range(1, 7))]
)
def test_a_random_history(cloned, seed, builds):
    chance = random.Random(seed)
    cloned.configure(patches="op_api_log")
    for name, text in PATCHES.items():
        write(cloned.root / f"patches/{name}.patch", text)
    cloned.run("torch_npu")
    person = Person(cloned, chance)
    # Every action happens, and in the long runs twice.
    actions = ACTIONS if builds < len(ACTIONS) else ACTIONS + ACTIONS
    actions = chance.sample(actions, len(actions))
    for number in range(builds):
        for action in actions[number::builds]:
            getattr(person, action)()
        before = contents_of(cloned.clone)
        cloned.run("torch_npu")
        assert contents_of(cloned.clone) == before
        assert_as_upstream(cloned)


@pytest.mark.parametrize(
    ("seed", "rounds"), [(0, 1), *(pytest.param(seed, 3, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_every_short_path_in_a_random_order(cloned, seed, rounds):
    chance = random.Random(seed)
    cloned.configure(patches="op_api_log")
    write(cloned.clone / "torch_npu/csrc/core/Shipped.h", "#define SHIPPED 0\n")
    write(cloned.clone / OPS / "Reader.cpp", '#include "torch_npu/csrc/core/Shipped.h"\nint shipped = SHIPPED;\n')
    cloned.run("torch_npu")
    developer = Developer(cloned, chance)
    for action in chance.sample(SHORT_PATHS * rounds, len(SHORT_PATHS) * rounds):
        sign = getattr(developer, action)()
        write(cloned.clone / "docs/notes.md", f"{developer.number()}\n")
        said = cloned.run("torch_npu").output
        assert sign in said + cloned.log("torch_npu:build"), action
        assert_as_upstream(cloned)

    # As git bisect does: to an older commit, and back to a state whose wheel the cache has.
    latest = built_wheel(cloned)
    head = git(cloned.clone, "rev-parse", "HEAD")
    git(cloned.clone, "reset", "--soft", "HEAD~")
    cloned.run("torch_npu")
    assert_as_upstream(cloned)
    git(cloned.clone, "reset", "--soft", head)
    assert "the cache has the wheel" in cloned.run("torch_npu").output
    assert built_wheel(cloned) == latest
