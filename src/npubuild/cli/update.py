"""`npubuild update`: the only way in which a pin follows its branch or index."""

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.cli.run import bring_up_to_date
from npubuild.errors import Problem


def main(call: Call) -> int:
    project = Project(call)
    plan = project.plan
    if call.names:
        names = [step for name in project.targets() for step in plan.expand(name)]
    else:
        names = [name for name in project.lock.pins if name in plan.steps] or plan.order(project.targets())
    moving = [name for name in names if plan.steps[name].kind in ("git", "pip")]
    if not moving:
        raise Problem(
            "there is nothing to update", fix="Name a task or step that clones a repository or fetches wheels."
        )
    project.lock.box.clear()
    return bring_up_to_date(project, moving, refresh=moving)
