"""Builds an operator package with its project's build.sh, and installs one into the current folder."""

import argparse
import shlex
from pathlib import Path

from activated import activated, add_device_options
from write_env import prepend

from npubuild import step
from npubuild.errors import Problem
from npubuild.files import remove, sha256_of, write_atomically

# set_env.sh does not export the first, which these builds read. A stale second breaks the installer.
_PREPARE = 'export ASCEND_CANN_PACKAGE_PATH="$ASCEND_HOME_PATH"; unset ASCEND_CUSTOM_OPP_PATH'


def build(args: argparse.Namespace) -> None:
    for old in Path.cwd().glob(args.package):
        old.unlink()
    step.run(activated(args.env, "bash", "build.sh", *args.options, then=_PREPARE))
    packages = list(Path.cwd().glob(args.package))
    if len(packages) != 1:
        fix = "It exited with status 0 all the same. Its output above should say why."
        raise Problem(f"build.sh left {len(packages)} files named {args.package}", fix=fix)
    step.made(packages[0])
    step.publish(package=packages[0], sha256=sha256_of(packages[0]))


def install(args: argparse.Namespace) -> None:
    folder, activation = Path.cwd(), Path.cwd().parent / "activate.sh"
    for old in (activation, *folder.iterdir()):
        remove(old)
    step.run(activated(args.env, "bash", args.package, "--quiet", f"--install-path={folder}", then=_PREPARE))
    # The folder's name is the vendor's, with or without a suffix.
    libraries = list(folder.glob("vendors/*/op_api/lib/libcust_opapi.so"))
    if len(libraries) != 1:
        raise Problem(
            "the package holds no libcust_opapi.so", fix="No operator in it supports this chip: check ops= and soc=."
        )
    script = libraries[0].parents[2] / "bin/set_env.bash"
    source = f"source {shlex.quote(str(script))}\n{prepend('LD_LIBRARY_PATH', [str(libraries[0].parent)])}"
    write_atomically(activation, source)
    step.made(script, libraries[0])
    step.publish(library=libraries[0])


def main() -> None:
    actions = {"build": build, "install": install}
    parser = argparse.ArgumentParser()
    subparsers = parser.add_subparsers(dest="action", required=True)
    for name in actions:
        subparser = subparsers.add_parser(name)
        add_device_options(subparser)
        subparser.add_argument("--package")
        subparser.add_argument("options", nargs="*", help="for build.sh, after --")
    args = parser.parse_args()
    actions[args.action](args)


if __name__ == "__main__":
    main()
