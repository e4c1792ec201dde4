"""A stand-in for torch_npu's setup.py, with its stages in its order, but without setuptools."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent
PACKAGE = ROOT / "build/packages/torch_npu"
TORCH = Path(torch.__file__).parent


def run(*words, cwd=ROOT):
    if subprocess.call([str(word) for word in words], cwd=cwd):
        sys.exit(f"{words[0]} failed")


def generate():
    asked = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    version = (ROOT / "version.txt").read_text().strip()
    if os.environ.get("BUILD_WITHOUT_SHA") is None:
        version += f"+demo.git{asked.stdout[:7] or 'Unknown'}"
    (ROOT / "torch_npu/version.py").write_text(f"__version__ = {version!r}\n")
    run("bash", "generate_code.sh", sys.executable)
    run("sh", "third_party/acl/libs/build_stub.sh")
    return version


def copy_files():
    """Trap: nothing is ever taken out of build/packages."""
    for pattern, folder in (("*.py", PACKAGE), ("*.h", PACKAGE / "include/torch_npu")):
        for path in (ROOT / "torch_npu").rglob(pattern):
            copy = folder / path.relative_to(ROOT / "torch_npu")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def build_type():
    if os.environ.get("REL_WITH_DEB_INFO") == "1":
        return "RelWithDebInfo"
    return "Debug" if os.environ.get("DEBUG") == "1" else "Release"


def build_library(version):
    cmake = "cmake3" if shutil.which("cmake3") else "cmake"  # Trap: cmake3 wins.
    subprocess.run([cmake, "--version"], stdout=subprocess.DEVNULL, check=True)
    (PACKAGE / "lib").mkdir(exist_ok=True)
    values = {
        "CMAKE_BUILD_TYPE": build_type(),
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": PACKAGE / "lib",
        "TORCH_VERSION": version,
        "PYTORCH_INSTALL_DIR": TORCH,
        "TORCH_LIBRARIES": ";".join(
            str(path) for name in ("c10", "torch_cpu") for path in TORCH.glob(f"lib/lib{name}.so")
        ),
        "TORCHAIR_INSTALL_PREFIX": PACKAGE / "dynamo/torchair",
    }
    # Trap: an empty submodule is left out without a word.
    for switch, variable, folder in (
        ("BUILD_TORCHAIR", "DISABLE_INSTALL_TORCHAIR", "torchair/torchair"),
        ("BUILD_TENSORPIPE", "DISABLE_RPC_FRAMEWORK", "Tensorpipe"),
    ):
        if os.environ.get(variable, "FALSE") == "FALSE" and any((ROOT / "third_party" / folder).iterdir()):
            values[switch] = "on"
    run(cmake, ROOT, *(f"-D{name}={value}" for name, value in values.items()), cwd=ROOT / "build")
    for path in (ROOT / "build").rglob("*"):  # Trap: a file's mode tells whether an earlier run made it.
        path.chmod(0o750)
    run("make", "-j", os.environ.get("MAX_JOBS", os.cpu_count()), cwd=ROOT / "build")


def build_extension():
    """Traps: only its own source makes it stale, and Python's flags bring debug paths and an RPATH."""
    source, made = ROOT / "torch_npu/csrc/InitNpuBindings.cpp", ROOT / "build/temp/bindings.o"
    module = PACKAGE / f"_C{sysconfig.get_config_var('EXT_SUFFIX')}"
    if not module.exists() or module.stat().st_mtime < source.stat().st_mtime:
        made.parent.mkdir(parents=True, exist_ok=True)
        includes = [f"-I{path}" for path in (ROOT, sysconfig.get_paths()["include"], TORCH / "include")]
        flags = shlex.split(os.environ.get("CFLAGS", ""))
        run(os.environ.get("CXX", "g++"), "-g", "-fPIC", "-std=c++17", *flags, *includes, "-c", source, "-o", made)
        link = shlex.split(os.environ.get("LDCXXSHARED", f"g++ -shared -Wl,-rpath,{sys.prefix}/lib"))
        run(*link, made, f"-L{PACKAGE}/lib", "-ltorch_npu", "-Wl,-rpath,$ORIGIN/lib", "-o", module)


def pack(version):
    for tool, options in (("patchelf", ["--remove-needed", "libgomp.so.1"]), ("eu-strip", [])):
        if shutil.which(tool):  # Trap: tools that happen to be there rewrite the library.
            run(tool, *options, PACKAGE / "lib/libtorch_npu.so")
    tag = "cp{0}{1}-cp{0}{1}-linux_{2}".format(*sys.version_info[:2], platform.machine())
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {version}\nRequires-Dist: torch\n",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "RECORD": "",
    }
    (ROOT / "dist").mkdir(exist_ok=True)
    with zipfile.ZipFile(ROOT / f"dist/torch_npu-{version}-{tag}.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for path in filter(Path.is_file, PACKAGE.rglob("*")):  # Trap: with their times and modes.
            wheel.write(path, path.relative_to(PACKAGE.parent))
        for name, text in about.items():
            wheel.writestr(f"torch_npu-{version}.dist-info/{name}", text)


if __name__ == "__main__":
    version = generate()
    copy_files()
    build_library(version)
    build_extension()
    pack(version)
