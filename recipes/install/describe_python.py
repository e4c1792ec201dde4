"""Prints as JSON where the Python that runs this installs packages, and which it has. It may be as old as 3.8."""

from __future__ import annotations

import json
import os
import site
import sys
import sysconfig
from importlib.metadata import Distribution, distributions


def describe_package(package: Distribution) -> list[str]:
    records = [str(package.locate_file(name)) for name in package.files or () if name.match("*.dist-info/RECORD")]
    own_record = min(records, key=len, default="")  # a longer path is that of a package inside it
    return [package.metadata["Name"] or "", package.version, str(package.locate_file("")), own_record]


def is_writable(folder: str) -> bool:
    return os.access(folder, os.W_OK) if os.path.exists(folder) else is_writable(os.path.dirname(folder))


def main() -> None:
    paths, is_a_venv = sysconfig.get_paths(), sys.prefix != sys.base_prefix
    for_user = bool(site.ENABLE_USER_SITE) and not is_a_venv and not is_writable(paths["purelib"])
    own_folders = [] if for_user else [paths["purelib"], paths["platlib"]]
    if not is_a_venv:
        own_folders.append(site.getusersitepackages())
    about = {
        "tag": f"cp{sys.version_info.major}{sys.version_info.minor}",
        "site": site.getusersitepackages() if for_user else paths["purelib"],
        "for_user": for_user,
        "own_folders": own_folders,
        "is_managed": not is_a_venv and os.path.exists(paths["stdlib"] + "/EXTERNALLY-MANAGED"),
        "packages": [describe_package(package) for package in distributions()],
    }
    print(json.dumps(about))


if __name__ == "__main__":
    main()
