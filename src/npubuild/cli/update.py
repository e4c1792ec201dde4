"""`npubuild update`: the only way in which a pin follows its branch or index."""

from functools import partial

from npubuild.cli.arguments import Call
from npubuild.cli.run import for_each_variant
from npubuild.session.project import Project
from npubuild.session.run import bring_up_to_date
from npubuild.session.steps import steps_to_update


def main(call: Call) -> int:
    return for_each_variant(call, partial(_update, call))


def _update(call: Call, project: Project) -> int:
    plan, targets = project.plan, project.targets(call.names)
    if call.names:
        names = plan.expand_all(targets)
    else:
        names = [name for name in project.lock.pins if name in plan.steps] or plan.order(targets)
    moving = steps_to_update(plan, names)
    project.lock.machine.clear()
    return bring_up_to_date(project, moving, call.run_options()._replace(refresh=moving))
