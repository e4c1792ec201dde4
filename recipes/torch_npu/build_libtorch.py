"""Runs upstream's build_libtorch_npu.py in the current folder, on a new copy of the sources, and packs its result."""

import gzip
import io
import os
import platform
import tarfile
from pathlib import Path

from common.source_versions import cxx11_abi_of, installed_torch, own_versions
from common.wheel_file import normalised
from options import read_options
from upstream_tools import Tools, states_for

from npubuild.api import BuildTree, Problem, build_tree_for, deliver, msg, remove, sha256_of, step
from npubuild.core.contents import File, write_file
from npubuild.stages.record import inputs_from
from npubuild.stages.states import Seen, States, StatesBeforeBuild
from npubuild.stages.watch import Call

_SCRIPT, _RESULT = "build_libtorch_npu.py", "libtorch_npu"
# It runs the script, and stops it before it deletes a folder that is not in its own tree.
_GUARDED = f"""
import os, runpy, sys
inside = (os.getcwd() + "/", os.path.realpath(os.environ["TMPDIR"]) + "/")
def guard(event, details):
    if event == "shutil.rmtree" and not os.path.realpath(os.fsdecode(details[0])).startswith(inside):
        print("error: {_SCRIPT} was stopped before it could delete", details[0], flush=True)
        os._exit(1)
sys.addaudithook(guard)
sys.path.insert(0, os.getcwd())
sys.argv = [os.path.abspath("{_SCRIPT}")]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def copy_sources(sources: BuildTree, root: Path) -> None:
    if _SCRIPT not in sources.files:
        fix = msg("Check branch=.")
        raise Problem(msg("these sources have no {0}", _SCRIPT), where=sources.origin["checkout"], fix=fix)
    for old in root.iterdir():
        remove(old)
    for name, content_id in sources.files.items():
        write_file(root, name, File(sources.read(name), content_id.split()[0]))
    # The script deletes every folder that a line of this file fits. One line is /build_*, which it takes from /.
    write_file(root, ".gitignore", File(b""))


def pack(folder: Path, archive: Path, epoch: int) -> None:
    """Its bytes follow from the files' contents alone."""
    with gzip.GzipFile(archive, "wb", 6, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            content = normalised(path.name, path.read_bytes())
            member = tarfile.TarInfo(str(path.relative_to(folder.parent)))
            member.size, member.mtime = len(content), epoch
            member.mode = 0o755 if content.startswith(b"\x7fELF") else 0o644
            tar.addfile(member, io.BytesIO(content))


def tell_inputs(saw: Seen, in_copy: States, sources: StatesBeforeBuild) -> None:
    """What the script saw in the copy, it saw of the sources."""
    copy, tree = in_copy.tree_name[:-1], sources.on_disk.tree_name[:-1]
    seen = {}
    for name, state in saw.items():
        seen[name.replace(copy, tree, 1) if in_copy.is_in_tree(name[1:]) else name] = state
    step.saw(inputs_from(seen, sources), in_copy.products)


def main() -> None:
    options, root = read_options(), Path.cwd()
    sources = build_tree_for(options.sources, spare=options.work / "sources")
    copy_sources(sources, root)
    python = str(options.venv / "bin/python")
    abi = cxx11_abi_of(python)
    tools = Tools(options, root, states_for(options, root))
    tools.put_on_path()
    launcher = tools.launcher
    step.share_environment({"_GLIBCXX_USE_CXX11_ABI": abi})  # without it the script takes 0, whatever torch has
    version = _version(root, options.venv)
    with launcher.watcher.new_log() as log:
        done = launcher.watcher.run_with_log(Call([python, "-c", _GUARDED], str(root), os.environ), log, capture=False)
    step.measured(**launcher.figures())
    if done.status:
        raise Problem(msg("{0} exited with status {1}", _SCRIPT, done.status))
    if not done.trace.blind:
        tell_inputs(
            done.trace.saw, launcher.watcher.states, StatesBeforeBuild(states_for(options, sources.root), sources.files)
        )
    if not (root / _RESULT / "lib/libtorch_npu.so").is_file():
        raise Problem(msg("{0} left no libtorch_npu.so", _SCRIPT), fix=msg("Its output above should say why."))
    packed = root / f"{_RESULT}-{version}-cxx11abi{abi}-linux_{platform.machine()}.tar.gz"
    pack(root / _RESULT, packed, int(os.environ["SOURCE_DATE_EPOCH"]))
    archive = deliver(packed, options.dist)
    step.watch(archive)
    step.publish(archive=archive, sha256=sha256_of(archive), abi=abi)


def _version(root: Path, venv: Path) -> str:
    own = own_versions(root)
    return str(own[0]) if len(own) == 1 else installed_torch(venv)


if __name__ == "__main__":
    main()
