"""Real inputs for the slow lane and the benchmark, from Debian, conda-forge and PyPI. Each is fetched once."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from harness import CHECKOUT, Workspace

from npubuild.core.files import empty_folder, sha256_of
from npubuild.demo import inputs as miniature

DEBIAN_PACKAGES = (
    "gcc-11-source libmpfr-dev libmpc-dev zlib1g-dev dpkg-dev flex "
    "dnf rpm createrepo-c ccache distcc redis-server faketime "
    "buildah debootstrap python3-venv mmdebstrap qemu-user-static unzip patchelf git-lfs"
)
OVERLAY = Path(__file__).parent / "real_torch"


def sh(command, cwd=None):
    return subprocess.run(["bash", "-ec", command], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _debian_mirror():
    return re.search(r"^URIs: (\S+)", Path("/etc/apt/sources.list.d/debian.sources").read_text(), re.M)[1]


def _download_source(package, suite, scratch):
    (scratch / "list").write_text(f"deb-src [trusted=yes] {_debian_mirror()} {suite} main\n")
    (scratch / "lists/partial").mkdir(parents=True)
    apt = f"apt-get -qq -o Dir::Etc::SourceList={scratch}/list -o Dir::Etc::SourceParts=-"
    apt += f" -o Dir::State::Lists={scratch}/lists -o Dir::Cache={scratch}"
    sh(f"{apt} update; {apt} source --download-only {package}", scratch)


class RealInputs:
    def __init__(self, folder):
        self.folder = Path(folder).resolve() / "inputs"
        self.folder.mkdir(parents=True, exist_ok=True)
        if subprocess.run(["dpkg", "-s", *DEBIAN_PACKAGES.split()], capture_output=True).returncode:
            sh(f"apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq {DEBIAN_PACKAGES}")

    def _once(self, name, make):
        target = self.folder / name
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                make(Path(scratch)).rename(target)
        return target

    def gcc(self):
        """Debian's repack of 11.3.0 has no manuals, and installs only with its own patch for that."""

        def make(scratch):
            sh("tar xf /usr/src/gcc-11/gcc-11.3.0-dfsg.tar.xz", scratch)
            sh("patch -p2 < /usr/src/gcc-11/debian/patches/gcc-gfdl-build.diff", scratch / "gcc-11.3.0")
            sh("tar -I 'gzip -1' -cf gcc.tar.gz gcc-11.3.0", scratch)
            return scratch / "gcc.tar.gz"

        return self._once("gcc-11.3.0.tar.gz", make)

    def gcc_13(self):
        """From Debian 13's source package, which is repacked in the same way."""

        def make(scratch):
            _download_source("gcc-13", "trixie", scratch)
            for archive in ("gcc-13_*.orig.tar.*", "gcc-13_*.debian.tar.*", "gcc-13-13.3.0*/gcc-*.tar.xz"):
                sh(f"tar xf {archive}", scratch)
            sh("patch -p2 < ../debian/patches/gcc-gfdl-build.diff", scratch / "gcc-13.3.0")
            sh("tar -I 'gzip -1' -cf gcc.tar.gz gcc-13.3.0", scratch)
            return scratch / "gcc.tar.gz"

        return self._once("gcc-13.3.0.tar.gz", make)

    def aarch64_root(self):
        """Debian 12, only unpacked, since its programs cannot run yet. So the links of its scripts are made here."""

        def make(scratch):
            packages = "base-files,bash,dash,coreutils,findutils,grep,sed,tar,gzip,diffutils,libc-bin,g++,make,git"
            packages += ",python3,python3-venv,python3-dev,libpython3-stdlib"
            options = f"--quiet --variant=extract --arch=arm64 --include={packages}"
            sh(f"mmdebstrap {options} bookworm root {_debian_mirror()}", scratch)
            sh("ln -sf gcc usr/bin/cc; ln -sf g++ usr/bin/c++; mkdir -p dev proc srv mnt tmp", scratch / "root")
            sh("echo root:x:0:0:root:/root:/bin/bash > etc/passwd", scratch / "root")
            return scratch / "root"

        return self._once("aarch64", make)

    def aarch64_packages(self):
        def make(scratch):
            options = "--quiet --target site --platform manylinux2014_aarch64 --python-version 3.11 --only-binary :all:"
            # pip reads markers from this Python, and Debian's is older than 3.11.4.
            sh(f"{sys.executable} -m pip install {options} -r {CHECKOUT}/requirements.txt backports-tarfile", scratch)
            return scratch / "site"

        return self._once("aarch64-packages", make)

    def cmake(self):
        """Debian 11's source package holds upstream's own tarball."""

        def make(scratch):
            _download_source("cmake", "bullseye", scratch)
            return scratch / "cmake_3.18.4.orig.tar.gz"

        return self._once("cmake-3.18.4.tar.gz", make)

    def python(self):
        """conda-forge's Python 3.12, beside the libraries that its torch needs."""
        prefix = self.folder / "conda"
        if not (prefix / "lib/libtorch_cpu.so").exists():
            sh(f"micromamba create -y -q -p {prefix} -c conda-forge python=3.12 'pytorch=2.7.1=cpu_generic*'")
        return prefix / "bin/python3.12"

    def torch_index(self):
        """conda-forge's torch 2.7.1, packed as the CPU wheel that PyPI lacks. It runs only under `python()`."""

        def make(scratch):
            site = self.python().parents[1] / "lib/python3.12/site-packages"
            wheel = miniature.pack_wheel(scratch / "index/torch", "torch", "2.7.1+cpu", {}, *NEEDS)
            with zipfile.ZipFile(wheel, "a", strict_timestamps=False) as archive:
                for package in ("torch", "torchgen", "functorch"):
                    for parent, _, names in os.walk(site / package, followlinks=True):
                        for path in (Path(parent, name) for name in names if not name.endswith(".pyc")):
                            archive.write(path, path.relative_to(site))
                archive.writestr("torchgen/template.h", "// For the stand-in's generator to edit.\n")
            (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">torch</a>')
            return scratch / "index"

        return self._once("index", make)

    def published_wheel(self, python=""):
        """For that version of Python, or else for this one."""

        def make(scratch):
            options = f"--python-version {python} --only-binary :all:" if python else ""
            sh(f"{sys.executable} -m pip download -q --no-deps {options} -d got torch-npu==2.7.1.post6", scratch)
            return scratch / "got"

        return next(self._once(f"published{python}", make).glob("*.whl"))

    def stand_in(self, folder, extend=None):
        """The miniature's repositories with real_torch/ laid over them. Returns the top one."""
        empty_folder(folder)
        for name, submodules in miniature.SUBMODULES.items():
            miniature.copy_miniature(name, folder / name)
            if (OVERLAY / name).exists():
                shutil.copytree(OVERLAY / name, folder / name, dirs_exist_ok=True)
            if extend:
                extend(name, folder / name)
            miniature.commit_all(folder / name, submodules)
        return folder / "pytorch"

    def settings(self):
        return {
            "gcc_url": str(self.gcc()),
            "gcc_sha256": sha256_of(self.gcc()),
            "cmake_url": str(self.cmake()),
            "python": str(self.python()),
            "torch_index": self.torch_index().as_uri(),
            "repo": str(self.stand_in(self.folder / "git")),
            "cache": str(self.folder.parent / "cache"),
            "host_root": str(self.box()),
            "packages": "skip",
        }

    def workspace(self, settings):
        """The lane's own, on a box that has the packages that the recipes need."""
        workspace = Workspace(self.folder.parent / "main", settings)
        workspace.run("system", "packages=install", "host_root=/")
        workspace.run("update", "clone:fetch", "packages=", "host_root=")
        return workspace

    def box(self):
        """A root with the stand-in CANN and device nodes, and this box's own system."""

        def make(scratch):
            root = miniature.make_box(scratch / "box")
            (root / "etc").mkdir()
            shutil.copy("/etc/os-release", root / "etc")
            return root

        return self._once("box", make)


NEEDS = ("filelock", "typing-extensions", "sympy", "networkx", "jinja2", "fsspec")
