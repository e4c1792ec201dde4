"""`npubuild info TASK`. As in doit, the exit status is 1 if the task would run."""

from npubuild.cli.arguments import Call
from npubuild.session.doit_tasks import show_through_doit, tasks_to_show


def main(call: Call) -> int:
    project = call.open_project()
    targets = project.targets([call.one_name()])
    assessor = project.assessor()
    for name in project.plan.order(targets):  # doit would show an error in here as a traceback
        assessor.assess(name)
    return show_through_doit(["info", *targets], list(tasks_to_show(assessor, project.domain.default_task)), {})
