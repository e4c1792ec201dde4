"""`npubuild test [PYTEST-ARGUMENT...]`."""

from npubuild.cli.arguments import Call
from npubuild.session.run import bring_up_to_date
from npubuild.session.steps import main_checkout
from npubuild.session.testing import run_pytest


def main(call: Call) -> int:
    project = call.open_project()
    domain = project.domain
    if status := bring_up_to_date(project, [domain.default_task], call.run_options()):
        return status
    checkout = main_checkout(project.assessor(), domain.default_task)
    words = [*call.names, *call.rest]
    return run_pytest(project.workspace, domain.installed_packages, checkout, domain.own_tests, words)
