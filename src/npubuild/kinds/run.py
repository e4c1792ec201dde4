"""Implements `run`, which runs a string with bash, or a list of arguments directly."""

import shlex

from npubuild.core.document import Data
from npubuild.core.job import Job
from npubuild.kinds.base import Kind, StepView, validate_command
from npubuild.recipe import template


class Run(Kind):
    runs_commands = True
    cleans_whole_recipe = True

    def validate(self, name: str, value: Data) -> None:
        validate_command(name, value)

    def resolve(self, view: StepView) -> list[str]:
        command = view.step.spec
        if isinstance(command, str):
            return ["bash", "-e", "-o", "pipefail", "-c", template.render_shell(command, view.lookup)]
        return [template.as_text(word) for word in view.render(command)]

    def describe(self, spec: list[str]) -> str:
        return shlex.join(spec)

    def perform(self, job: Job) -> int:
        import subprocess

        status = subprocess.call(job.spec)
        return 128 - status if status < 0 else status


KIND = Run()
