"""`npubuild shell STEP`."""

import os
import sys

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine.records import file_stem
from npubuild.errors import Problem
from npubuild.plan import environment
from npubuild.plan.resolve import resolve
from npubuild.plan.scope import Pending
from npubuild.store import load


def main(call: Call) -> None:
    project = Project(call)
    name = project.plan.expand(call.one_name())[-1]
    assessor, workspace = project.assessor(), project.workspace
    for earlier in project.plan.order([name]):
        assessor.verdict(earlier)
    try:
        resolved = resolve(assessor.scope(project.settings["jobs"] or project.box.cpus), project.plan.nodes[name])
    except Pending as pending:
        raise Problem(f"{name} waits on {pending.step}", fix=f"Run `{call.program} {pending.step}` first.") from None
    environment.prepare_home(workspace)
    resolved.cwd.mkdir(parents=True, exist_ok=True)
    # What a script added for the commands that it ran (see `step.share_environment`).
    added = load(workspace.state / "tmp" / f"{file_stem(name)}.output.env").get("env", {})
    own = {"TERM": os.environ.get("TERM", "dumb"), "PS1": f"({name}) \\W \\$ "}
    print(f"The folder and environment of {name}. Leave with `exit`.", file=sys.stderr)
    os.chdir(resolved.cwd)
    os.umask(environment.UMASK)
    os.execvpe("bash", ["bash", "--norc", "--noprofile"], environment.complete(resolved.env) | added | own)
