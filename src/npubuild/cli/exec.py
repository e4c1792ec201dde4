"""`npubuild exec -- CMD`: the user's own environment, with env.sh on top."""

from npubuild.cli.arguments import Call
from npubuild.errors import Problem
from npubuild.session.activated import become, env_script


def main(call: Call) -> None:
    if not call.rest or call.names:
        raise call.usage()
    project = call.open_project()
    if not env_script(project.workspace).exists():
        fix = f"Run `npubuild {project.domain.default_task}` first."
        raise Problem("nothing is installed in this workspace yet", fix=fix)
    become(project.workspace, call.rest, {})
