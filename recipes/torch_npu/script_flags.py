"""The flags for ci/build.sh. It refuses those that it does not know, and they differ between branches."""

from pathlib import Path

from common.source_versions import installed_torch, own_versions
from options import Options

from npubuild.api import step


def flags_for(tree: Path, options: Options) -> list[str]:
    script = (tree / "ci/build.sh").read_text(errors="replace")
    flags = [f"--python={options.python}"]
    for flag in options.upstream:
        if flag in script:
            flags.append(flag)
        else:
            step.warn(f"this branch's ci/build.sh has no {flag}, so it builds as it does by default")
    # --torch= becomes the wheel's version. Where version.txt has the one that fits, that is kept, with its .postN.
    torch = installed_torch(options.venv)
    if "--torch" in script and torch and [version.base_version for version in own_versions(tree)] != [torch]:
        flags.append(f"--torch={torch}")
    return flags
