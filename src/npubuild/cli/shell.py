"""`npubuild shell STEP`."""

import os
import sys

from npubuild.cli.arguments import Call
from npubuild.errors import Problem
from npubuild.plan.environment import UMASK
from npubuild.plan.scope import Pending
from npubuild.report.text import show
from npubuild.session.steps import folder_and_environment
from npubuild.sources.build_tree import BuildTree
from npubuild.wording import worded


def main(call: Call) -> None:
    project = call.open_project()
    name = project.plan.expand(call.one_name())[-1]
    try:
        folder, env = folder_and_environment(project.assessor(), name, project.settings["jobs"] or project.machine.cpus)
    except Pending as pending:
        raise Problem(f"{name} waits on {pending.step}", fix=f"Run `npubuild {pending.step}` first.") from None
    env |= {"TERM": os.environ.get("TERM", "dumb"), "PS1": f"({name}) \\W \\$ "}
    show(worded(f"This shell has the folder and environment of {name}. Leave it with `exit`."), sys.stderr)
    if BuildTree.is_at(folder):
        checkout = BuildTree(folder).origin["checkout"]
        show(worded(f"This folder is a copy, and edits in it are never built. Edit {checkout}"), sys.stderr)
    os.chdir(folder)
    os.umask(UMASK)
    os.execvpe("bash", ["bash", "--norc", "--noprofile"], env)
