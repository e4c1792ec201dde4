"""`npubuild exec -- CMD`: the user's own environment, with env.sh on top."""

import os

from npubuild.cli.arguments import Call
from npubuild.errors import Problem


def main(call: Call) -> None:
    if not call.rest or call.names:
        raise call.usage()
    project = call.open_project()
    script = project.workspace.root / "env.sh"
    if not script.exists():
        fix = f"Run `{call.program} {project.domain.default_task}` first."
        raise Problem("nothing is installed in this workspace yet", fix=fix)
    os.execvp("bash", ["bash", "-c", 'source "$0" && exec "$@"', str(script), *call.rest])
