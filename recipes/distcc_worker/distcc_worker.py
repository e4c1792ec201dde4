"""Writes `serve`, which starts a distccd that offers this GCC under a name that no other compiler has."""

import argparse
import os
import shlex
import shutil
import stat
from pathlib import Path

from npubuild.api import Problem, msg, step, write_script
from npubuild.api.incremental import remote_compiler_name


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("identity", "allow", "listen"):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()
    distccd = shutil.which("distccd")
    if not distccd:
        fix = msg("Install the package distcc-server (distcc with apt), or build it into /usr/local.")
        raise Problem(msg("distccd is not installed"), fix=fix)
    step.watch(Path(distccd))
    commands = []
    for name, variable in (("gcc", "CC"), ("g++", "CXX")):
        commands.append(Path("bin", remote_compiler_name(args.identity, name)).absolute())
        write_script(commands[-1], f'exec {shlex.quote(os.environ[variable])} "$@"')
    Path("commands").write_text("".join(f"{command}\n" for command in commands))
    on_the_way = [*commands[0].parents, *Path(os.environ["CXX"]).parents]
    closed = [folder for folder in on_the_way if not folder.stat().st_mode & stat.S_IXOTH]
    if closed and os.geteuid() == 0:
        step.warn(
            msg("distccd gives up root, and then cannot enter {0}: use a workspace that others can read", closed[0])
        )
    address, port = args.listen.split(":")
    daemon = [distccd, "--daemon", "--no-detach", "--log-stderr"]
    daemon += ["--allow", args.allow, "--listen", address, "--port", port]
    write_script(
        Path("serve").absolute(),
        f'DISTCC_CMDLIST={shlex.quote(os.path.abspath("commands"))} exec {shlex.join(daemon)} "$@"',
    )


if __name__ == "__main__":
    main()
