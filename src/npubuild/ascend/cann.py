"""Finds the installs of CANN, the driver and the firmware."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npubuild.host.system import read, read_pairs, under

_DEFAULT_LINKS = ("cann", "ascend-toolkit/latest", "nnae/latest")
_ARCH_FOLDERS = ("aarch64", "arm64", "x86_64")
_IR_ENV = "share/info/ascendnpu-ir/bin/set_env.sh"
_BISHENG = ("bin", "tools/bisheng_compiler/bin", "tools/ccec_compiler/bin", "compiler/ccec_compiler/bin")


class Cann(NamedTuple):
    version: str
    home: str
    set_env: str
    arch: str
    # The operator package's name or version, if one is installed.
    operators: str
    bisheng: str
    # The version of NNAL's ATB library, and its own set_env.sh.
    atb: str
    atb_env: str = ""
    # The set_env.sh of AscendNPU IR, whose compiler triton-ascend runs.
    ir_env: str = ""


def find_canns(root: Path, preferred: str = "") -> list[Cann]:
    """Find the CANNs in `preferred`. Without it, list the shell's, then the installer's defaults, then the rest."""
    if preferred:
        root = Path("/")
        homes = [under(root, Path(preferred, name)) for name in (".", *_DEFAULT_LINKS)]
    else:
        homes = _usual_homes(root)
    found: dict[tuple[str, str], Cann] = {}
    for home in dict.fromkeys(homes):
        if cann := _read_cann(root, home):
            found.setdefault((cann.version, cann.set_env), cann)
    return list(found.values())


def _usual_homes(root: Path) -> list[Path]:
    bases = _usual_bases(root)
    homes = []
    if root == Path("/") and (in_shell := os.environ.get("ASCEND_HOME_PATH")):
        homes.append(under(root, in_shell))
    for base in bases:
        homes += [under(root, base / name) for name in _DEFAULT_LINKS]
    for pattern in ("cann-*", "ascend-toolkit/[0-9]*"):
        for base in bases:
            homes += sorted(under(root, base).glob(pattern), reverse=True)
    return homes


def _usual_bases(root: Path) -> list[Path]:
    """List where CANNs may be: the installer's defaults, the prefix that it has noted, conda's and pip's."""
    bases = [Path("/usr/local/Ascend"), Path.home() / "Ascend"]
    for folder in (Path("/etc/Ascend"), Path.home() / "Ascend"):
        if noted := read_pairs(under(root, folder / "ascend_cann_install.info")).get("Install_Path"):
            bases.append(Path(noted))
    active = [Path(os.environ[name]) for name in ("CONDA_PREFIX", "VIRTUAL_ENV") if os.environ.get(name)]
    bases += [prefix / "Ascend" for prefix in active]
    for prefix in (*active, Path.home() / ".local", Path("/usr/local")):
        packages = sorted(under(root, prefix).glob("lib*/python3*/*-packages/ascend"))
        bases += ["/" / folder.relative_to(root) for folder in packages]
    return bases


def _read_cann(root: Path, home: Path) -> Cann | None:
    if not home.is_dir():
        return None
    inside = home.relative_to(root)

    @cache
    def at(name: str) -> Path:
        return under(root, f"{inside}/{name}")

    def first(name: str) -> dict[str, str]:
        return next(filter(None, (read_pairs(at(f"{arch}-linux/{name}")) for arch in _ARCH_FOLDERS)), {})

    toolkit = first("ascend_toolkit_install.info") or read_pairs(at("ascend_nnae_install.info"))
    # Up to 8.3 a component's Version= is an internal number, and version_dir= is the release.
    components = (read_pairs(at(f"{name}/version.info")) for name in ("toolkit", "runtime", "share/info/runtime"))
    parts = next(filter(None, components), {})
    running = re.search(r"^toolkit_running_version=\[.*:(.+)\]", read(at("version.cfg")), re.MULTILINE)
    version = toolkit.get("version") or parts.get("version_dir") or (running and running[1]) or parts.get("Version")
    if not version:
        return None
    kernels = read_pairs(at("opp_kernel/version.info"))
    nnal = "../nnal/atb" if at("../nnal/atb").is_dir() else "../../nnal/atb"
    atb = read_pairs(at(f"{nnal}/latest/version.info"))
    return Cann(
        version=version,
        home=str(home),
        set_env=next((str(at(name)) for name in ("set_env.sh", "../set_env.sh") if at(name).is_file()), ""),
        arch=toolkit.get("arch", ""),
        operators=first("ascend_ops_install.info").get("package_name")
        or kernels.get("version_dir", kernels.get("Version", "")),
        bisheng=next((str(at(f"{name}/bisheng")) for name in _BISHENG if at(f"{name}/bisheng").is_file()), ""),
        atb=atb.get("Ascend-cann-atb", ""),
        atb_env=str(at(nnal) / "set_env.sh") if at(f"{nnal}/set_env.sh").is_file() else "",
        ir_env=str(at(_IR_ENV)) if at(_IR_ENV).is_file() else "",
    )


def read_component(root: Path, component: str) -> dict[str, str]:
    """Read the version.info of the driver or the firmware, wherever the installer has put it."""
    installed = read_pairs(under(root, "etc/ascend_install.info"))
    for base in (installed.get(f"{component.title()}_Install_Path_Param"), "/usr/local/Ascend"):
        if base and (found := read_pairs(under(root, f"{base}/{component}/version.info"))):
            return found
    return {}


def headers_for_bisheng(root: Path) -> list[str]:
    """List the libstdc++ header folders that bisheng cannot find, since openEuler's GCC has an unusual triple."""
    triples = sorted(root.glob("usr/include/c++/[0-9]*/*-openEuler-linux"), key=lambda path: path.parent.name.zfill(9))
    return [str(triples[-1].parent), str(triples[-1])] if triples else []
