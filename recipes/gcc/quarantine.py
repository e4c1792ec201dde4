"""Moves GCC's "fixed" sys/mount.h aside, and proves by a compile that the headers then agree.

Since glibc 2.36 that header tests for linux/mount.h. GCC 11's fixincludes rewrites the word `linux` there, so its copy
declares the kernel's types a second time. Only this one file moves: other builds need the rest of include-fixed.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from npubuild.api import Problem, msg, step

PROBE = "#include <sys/mount.h>\n#include <linux/fs.h>\n"


def compile_probe(cc: str) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text(PROBE)
        return step.attempt([cc, "-fsyntax-only", "probe.c"], Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cc")
    parser.add_argument("--ours", action="store_true", help="npubuild built this GCC, and may change it")
    parser.add_argument("--undo", action="store_true")
    args = parser.parse_args()
    header = Path(step.output([args.cc, "-print-file-name=include-fixed"]), "sys/mount.h").absolute()
    aside = header.with_name("mount.h.bak")
    step.watch(header)
    if args.undo:
        if args.ours and aside.exists():
            aside.rename(header)
        step.skip("quarantine=false")
        return
    if args.ours and header.exists():
        print(f"before: the headers {'agree' if compile_probe(args.cc)[0] else 'clash'}")
        header.rename(aside)
        print(f"moved {header} aside")
    agree, complaint = compile_probe(args.cc)
    if not agree:
        print(complaint)
        move = msg("npubuild leaves this GCC alone. Run:\n  {0}", shlex.join(["mv", str(header), str(aside)]))
        fix = move if header.exists() else msg("Install kernel-headers (linux-libc-dev with apt).")
        raise Problem(msg("<sys/mount.h> and <linux/fs.h> do not compile together"), fix=fix)
    print("after: the headers agree")


if __name__ == "__main__":
    main()
