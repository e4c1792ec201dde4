"""Writes env.sh, which gives a shell the venv, CANN and NNAL, the right libstdc++, and the operator packages."""

import argparse
from pathlib import Path
from shlex import quote

from common.activated import prepend
from common.source_versions import cxx11_abi_of

from npubuild.api import Problem, remove, set_aside, step, write_atomically

HEADER = "# Written by npubuild. In bash: source env.sh\n"


def script(venv: str, cann: str, atb: str, libraries: list[str], headers: list[str], work: str, ir: str = "") -> str:
    lines = [
        HEADER,
        "# CANN's scripts read variables that are not set.\n",
        "_npubuild_options=$-\nset +eu\n",
        f"source {quote(cann)}\n" if cann else "# No CANN was found. Once there is one, run the build again.\n",
        f"source {quote(ir)}\n" if ir else "",  # after CANN's own, which would take its folder off PATH
        f"source {quote(atb)} --cxx_abi={cxx11_abi_of(f'{venv}/bin/python')}\n" if atb else "",
        f"for _npubuild_part in {quote(work)}/*/activate.sh; do\n",
        '    [ -f "$_npubuild_part" ] && source "$_npubuild_part"\ndone\n',
        "case $_npubuild_options in *e*) set -e;; *) set +e;; esac\n",
        "case $_npubuild_options in *u*) set -u;; esac\n",
        "unset _npubuild_options _npubuild_part\n",
        "# They also leave a colon at the end, which would put the current folder on sys.path.\n",
        'if [ -n "${PYTHONPATH-}" ]; then export PYTHONPATH="${PYTHONPATH%:}"; fi\n',
        f"export VIRTUAL_ENV={quote(venv)}\n",
        prepend("PATH", [f"{venv}/bin"]),
        prepend("LD_LIBRARY_PATH", libraries),
    ]
    if headers:
        lines.append("# bisheng does not find the C++ headers on this system by itself.\n")
        lines.append(prepend("CPLUS_INCLUDE_PATH", headers))
    return "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("target", type=Path)
    for name in ("venv", "cann", "libraries", "work"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--atb", default="")
    parser.add_argument("--ir", default="")
    parser.add_argument("headers", nargs="*")
    args = parser.parse_intermixed_args()
    if args.target.exists() and not args.target.read_bytes().startswith(HEADER.encode()):
        raise Problem("this file was not written by npubuild", where=args.target, fix="Rename it, and run again.")
    libraries = [folder for folder in args.libraries.split(":") if folder]
    last_written = Path(args.work, "install/last-env.sh")
    if args.target.exists() and last_written.is_file() and args.target.read_bytes() != last_written.read_bytes():
        moved_to = set_aside(Path(args.work), args.target.parent, [args.target.name])
        step.warn(f"env.sh was changed, so it is written again. The changed one is in {moved_to}")
    remove(last_written)
    text = script(args.venv, args.cann, args.atb, libraries, args.headers, args.work, args.ir)
    for path in (args.target, last_written):
        write_atomically(path, text)
    step.made(args.target)
    step.watch(args.target)


if __name__ == "__main__":
    main()
