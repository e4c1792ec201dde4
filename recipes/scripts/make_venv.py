"""Makes a venv in the current folder. Its torch is a copy of its own, since upstream's generator edits it."""

import re
import sys
from pathlib import Path

from npubuild import step
from npubuild.actions.pip import install_offline
from npubuild.errors import Problem


def main() -> None:
    base, *wheels = sys.argv[1:]
    venv = Path.cwd()
    step.run([base, "-m", "venv", "--clear", "--without-pip", venv])
    install_offline(str(venv / "bin/python"), "--no-deps", *wheels)
    for about in venv.glob("lib/python*/site-packages/torch/version.py"):
        step.made(about)
        if re.search(r"^(cuda|hip)\b.*= *['\"]", about.read_text(), re.MULTILINE):
            raise Problem("this torch is not a CPU build", fix="Name an index that has one with torch_index=URL.")


if __name__ == "__main__":
    main()
