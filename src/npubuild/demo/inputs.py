"""Makes the miniatures into what the recipes expect: archives, git repositories, a wheel, and a machine with CANN."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import yaml

from npubuild.core import Problem, document, msg
from npubuild.core.files import empty_folder, link, locked, remove, sha256_of, write_atomically
from npubuild.trees.ownership import set_aside


class Branch(TypedDict, total=False):
    torch: str
    # The repository of each added submodule, or nothing for one that is taken out.
    submodules: dict[str, str]
    delete: list[str]
    move: dict[str, str]
    write: dict[str, str]
    # A file, a text in it, and what takes its place.
    replace: list[list[str]]


def read_branches(path: Path) -> dict[str, Branch]:
    return dict(document.load(path))


def change_files(folder: Path, branch: Branch) -> None:
    for name in branch.get("delete", ()):
        remove(folder / name)
    for name, new_name in branch.get("move", {}).items():
        (folder / name).rename(folder / new_name)
    for name, text in branch.get("write", {}).items():
        write_atomically(folder / name, text)
    for name, old, new in branch.get("replace", ()):
        text = (folder / name).read_text(encoding="utf-8")
        assert old in text, f"{name} has no {old!r}"
        write_atomically(folder / name, text.replace(old, new, 1))


MINIATURES = Path(__file__).parent / "miniatures"
NOTICE = msg("The toolchain, the sources, CANN and the NPU are all stand-ins.")
BRANCH = "v2.7.1-26.0.0"
# Parents come after their submodules. Each has: path -> (repository, more lines for .gitmodules).
SUBMODULES: dict[str, dict[str, tuple[str, str]]] = {
    **{name: {} for name in ("op-plugin", "secure_c", "Tensorpipe", "dvm", "runtime")},
    "torchair": {"third_party/secure_c": ("secure_c", "")},
    "pytorch": {
        "third_party/op-plugin": ("op-plugin", "\tignore = dirty\n"),
        "third_party/torchair/torchair": ("torchair", ""),
        "third_party/Tensorpipe": ("Tensorpipe", ""),
        "third_party/dvm/dvm": ("dvm", ""),
        "third_party/torch-mlir": ("never-fetched", "\tupdate = none\n"),
    },
}
# A fixed author and date give the same commits, and so the same wheel, wherever the demo runs.
_GIT = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull} | {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "npubuild demo", "EMAIL": "demo@example.invalid", "DATE": "2026-08-21T00:00:00Z"}.items()
}


def prepare(workspace: Path) -> None:
    """Create the demo's inputs, unless the workspace has them already."""
    if missing := [name for name in ("git", "make", "gcc", "g++") if not shutil.which(name)]:
        fix = msg("Install that; the demo itself changes nothing on the machine.")
        raise Problem(msg("the demo needs {0}", ", ".join(missing)), fix=fix)
    with locked(workspace):
        if not (workspace / "npubuild.yaml").exists():
            set_aside(workspace / "work", workspace, ["inputs"])  # a person may have committed to them
            settings = make_inputs(empty_folder(workspace / "inputs"))
            relative = {name: value.replace(f"{workspace}/", "./") for name, value in settings.items()}
            write_atomically(workspace / "npubuild.yaml", yaml.safe_dump(relative))


def make_inputs(folder: Path) -> dict[str, str]:
    """Create the miniatures, and return the settings that point the recipes at them."""
    settings = {"packages": "skip", "python_packages": "none"}
    for name in ("gcc", "cmake"):
        archive = pack_source(name, folder / f"{name}-demo.tar.gz")
        settings |= {f"{name}_url": str(archive), f"{name}_sha256": sha256_of(archive)}
    for name in SUBMODULES:
        commit_all(copy_miniature(name, folder / "git" / name), SUBMODULES[name])
    pack_torch(folder / "wheels", "2.7.1")
    for name, branch in read_branches(MINIATURES / "branches.yaml").items():
        add_branch(folder / "git/pytorch", name, branch)
        pack_torch(folder / "wheels", branch["torch"])
    return settings | {
        "repo": str(folder / "git" / "pytorch"),
        "pip_index": str(folder / "wheels"),
        "host_root": str(make_box(folder / "box")),
    }


def files_of(name: str) -> dict[str, bytes]:
    paths = (path for path in sorted((MINIATURES / name).rglob("*")) if path.is_file() and path.suffix != ".pyc")
    python = os.fsencode(os.path.realpath(sys.executable))
    return {str(path.relative_to(MINIATURES / name)): path.read_bytes().replace(b"@PYTHON@", python) for path in paths}


def copy_miniature(name: str, target: Path) -> Path:
    for path, content in files_of(name).items():
        # Under its real name, it would hide files from npubuild's own repository and wheel.
        write_atomically(target / path.replace("gitignore", ".gitignore"), content, _mode(content))
    return target


def _mode(content: bytes) -> int:
    return 0o755 if content.startswith(b"#!") else 0o644


def pack_source(name: str, archive: Path) -> Path:
    with gzip.GzipFile(archive, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        for path, content in files_of(name).items():
            member = tarfile.TarInfo(f"{name}-demo/{path}")
            member.size, member.mode, member.mtime = len(content), _mode(content), 1_700_000_000
            tar.addfile(member, io.BytesIO(content))
    return archive


def pack_wheel(folder: Path, name: str, version: str, files: Mapping[str, bytes], *requires: str) -> Path:
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in {
            **files,
            **{f"{name}-{version}.dist-info/{k}": v.encode() for k, v in about.items()},
        }.items():
            wheel.writestr(zipfile.ZipInfo(member), content)
    return path


def pack_torch(folder: Path, version: str) -> Path:
    about = f"__version__ = '{version}+cpu'\ncuda = None\n".encode()
    return pack_wheel(folder, "torch", f"{version}+cpu", {**files_of("torch"), "torch/version.py": about})


def git(folder: Path, *words: str) -> str:
    env = {"PATH": os.environ["PATH"], **_GIT}
    return subprocess.run(
        ["git", *words], cwd=folder, env=env, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit_all(folder: Path, submodules: Mapping[str, tuple[str, str]], branch: str = BRANCH) -> str:
    """Commit a folder, with each submodule at the head of its sibling repository."""
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--template=")
        git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    if submodules:
        sections = (
            f'[submodule "{path}"]\n\tpath = {path}\n\turl = ../{n}\n{more}' for path, (n, more) in submodules.items()
        )
        (folder / ".gitmodules").write_text("".join(sections))
    git(folder, "add", "--all")
    for path, (name, _) in submodules.items():
        commit = git(folder.parent / name, "rev-parse", "HEAD") if (folder.parent / name).exists() else "1" * 40
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "A stand-in")
    return git(folder, "rev-parse", "HEAD")


def add_branch(repository: Path, name: str, branch: Branch) -> None:
    """Commit a branch, and then check out the default branch again."""
    submodules = dict(SUBMODULES["pytorch"])
    for path, source in branch.get("submodules", {}).items():
        if source:
            submodules[path] = (source, "")
        else:
            del submodules[path]
    git(repository, "checkout", "--quiet", "-b", name)
    change_files(repository, branch)
    commit_all(repository, submodules)
    git(repository, "checkout", "--quiet", BRANCH)


def make_box(root: Path) -> Path:
    """Create a root for host_root=, with stand-ins for CANN 9.0.0, its driver and one NPU."""
    ascend, arch = root / "usr/local/Ascend", os.uname().machine
    home = ascend / "cann-9.0.0"
    stand_in = files_of("cann")
    texts = {
        home / "set_env.sh": stand_in["set_env.sh"],
        home / f"{arch}-linux/ascend_toolkit_install.info": b"version=9.0.0\n",
        home / f"{arch}-linux/ascend_ops_install.info": b"package_name=Ascend-cann-910b-ops\n",
        home / "bin/bisheng": stand_in["bisheng"],
        ascend / "driver/version.info": b"Version=25.5.2\n",
        root / "usr/local/bin/npu-smi": stand_in["npu-smi"],
        **{root / "dev" / name: b"" for name in ("davinci0", "davinci_manager", "devmm_svm", "hisi_hdc")},
    }
    for path, content in texts.items():
        write_atomically(path, content, _mode(content))
    link(ascend / "cann", home.name)
    (home / "lib64").mkdir()
    stub = MINIATURES / "pytorch/third_party/acl/libs/hccl.c"
    subprocess.run(["gcc", "-fPIC", "-shared", stub, "-o", home / "lib64/libhccl.so"], check=True)
    return root
