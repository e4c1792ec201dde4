"""`npubuild exec -- CMD`: the user's own environment, with env.sh on top."""

import os

from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.errors import Problem


def main(call: Call) -> None:
    if not call.rest or call.names:
        raise call.usage()
    script = Project(call).workspace.root / "env.sh"
    if not script.exists():
        raise Problem("nothing is installed in this workspace yet", fix=f"Run `{call.program} {DEFAULT_TASK}` first.")
    os.execvp("bash", ["bash", "-c", 'source "$0" && exec "$@"', str(script), *call.rest])
