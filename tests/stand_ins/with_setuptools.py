"""In place of the miniature's own packing: real setuptools, with its commands arranged as torch_npu arranges them."""

import os

import setup as miniature
from setuptools import Extension, setup
from setuptools.command.build_clib import build_clib
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.install import install

PACKAGES = "build/packages"
VERSION = miniature.generate()


class CopyFiles(build_py):
    def run(self):
        for pattern, folder in (("*.py", "."), ("*.h", "include/torch_npu")):
            for path in (miniature.ROOT / "torch_npu").rglob(pattern):
                copy = miniature.PACKAGE / folder / path.relative_to(miniature.ROOT / "torch_npu")
                copy.parent.mkdir(parents=True, exist_ok=True)
                self.copy_file(str(path), str(copy))


class BuildLibraries(build_clib):
    def run(self):
        miniature.build_library(VERSION)


class BuildExtension(build_ext):
    def run(self):
        # Trap: the object of `_C` lies among CMake's own files.
        self.build_lib, self.build_temp = PACKAGES, "build"
        super().run()


class InstallPackages(install):
    def finalize_options(self):
        self.build_lib = PACKAGES
        super().finalize_options()


os.makedirs(miniature.PACKAGE, exist_ok=True)
setup(
    name="torch_npu",
    version=VERSION,
    packages=["torch_npu"],
    package_dir={"": PACKAGES},
    libraries=[("torch_npu", {"sources": []})],
    install_requires=["torch"],
    ext_modules=[
        Extension(
            "torch_npu._C",
            ["torch_npu/csrc/InitNpuBindings.cpp"],
            include_dirs=[str(miniature.ROOT), str(miniature.TORCH / "include")],
            library_dirs=[f"{PACKAGES}/torch_npu/lib"],
            libraries=["torch_npu"],
            extra_compile_args=["-std=c++17", "-O0"],
            extra_link_args=["-Wl,-rpath,$ORIGIN/lib"],
        )
    ],
    cmdclass={
        "build_py": CopyFiles,
        "build_clib": BuildLibraries,
        "build_ext": BuildExtension,
        "install": InstallPackages,
    },
)
