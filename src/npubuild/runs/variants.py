"""Several builds from one command. Each has a workspace of its own inside this one, and they share the cache."""

import itertools
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.ascend.facts import Ascend
from npubuild.core import Problem, msg
from npubuild.core.document import located, where
from npubuild.core.files import digest_of
from npubuild.engine.events import last_failures
from npubuild.report.products import copy_with_companions
from npubuild.report.text import say
from npubuild.runs.finish import products
from npubuild.runs.options import EXIT_STATUS
from npubuild.workspace.nested import VARIANTS, nested_request, own_sources
from npubuild.workspace.project import Project, Request

MAX_VARIANTS = 64
# The value of each setting that varies.
Variant = Mapping[str, str]


class Outcome(NamedTuple):
    variant: Variant
    status: int
    seconds: float
    # What it has delivered, or where it failed.
    products: Sequence[Path] = ()
    failure: str = ""


def variants_in(arguments: Mapping[str, str], names: Sequence[str]) -> list[Variant]:
    """Every combination of the values, or nothing if no argument has several."""
    choices = {}
    for name in names:
        text = arguments.get(name, "")
        if "," in text and not os.path.exists(text):
            words = dict.fromkeys(word.strip() for word in text.split(","))
            choices[name] = [located(word, where(text)) for word in words if word]
    combinations = list(itertools.islice(itertools.product(*choices.values()), MAX_VARIANTS + 1))
    if len(combinations) > MAX_VARIANTS:
        raise Problem(msg("that is more than {0} builds", MAX_VARIANTS), fix=msg("Give fewer values in one command."))
    return [dict(zip(choices, values, strict=True)) for values in combinations if values]


def build_each(
    request: Request, variants: Sequence[Variant], tasks: list[str], build: Callable[[Project], int]
) -> Iterator[Outcome]:
    """A failure does not stop the rest, but a request to stop does. Bad input is refused before the first build."""
    homes = [Project(request._replace(arguments={**request.arguments, **variant})) for variant in variants]
    targets = homes[0].targets(tasks)
    _remember_the_other_arguments(request, variants[0])
    # A new one starts from the lock of one with the same first value, so that all Pythons get one commit.
    seeds: dict[str, Path] = {}
    for number, (variant, home) in enumerate(zip(variants, homes, strict=True), 1):
        say(msg("\nBuild {0} of {1}: {2}", number, len(variants), describe(variant)))
        started, group = time.monotonic(), variant.get(Ascend.variant_settings[0], "")
        try:
            project = _open(home, variant, seeds.get(group))
            outcome = _deliver(project, home, targets, Outcome(variant, build(project), time.monotonic() - started))
            seeds.setdefault(group, project.workspace.lock_file)
            if outcome.failure:
                folder = shlex.quote(str(project.workspace.root))
                say(msg("For this build, give workspace={0} to `{program} logs`, `explain` or `support`.", folder))
        except Problem as problem:
            say(msg("error: {0}", problem))
            outcome = Outcome(
                variant, EXIT_STATUS["failed"], time.monotonic() - started, failure=msg("before it began")
            )
        yield outcome
        if outcome.status == EXIT_STATUS["interrupted"]:
            return


def describe(variant: Variant) -> str:
    return " ".join(f"{name}={value}" for name, value in variant.items())


def _remember_the_other_arguments(request: Request, varying: Variant) -> None:
    others = {name: value for name, value in request.arguments.items() if name not in varying}
    project = Project(request._replace(arguments=others))
    project.memory.save(project.settings)


def _open(home: Project, variant: Variant, seed: Path | None) -> Project:
    root = home.workspace.work / VARIANTS / "-".join(map(_as_file_name, variant.values()))
    root.mkdir(parents=True, exist_ok=True)
    # A setting that has been reset here must not stay remembered there.
    unset = home.settings.declared.keys() - home.settings.origins.keys() - {"cache", "workspace"}
    overrides: dict[str, object] = {**dict.fromkeys(unset, ""), **home.ascend.settings_to_share()}
    if own := own_sources(home):
        if own.is_asked_for:
            say(msg("It is built from your checkout {0}", own.checkout))
            overrides |= own.settings
        else:
            say(msg("warning: this build has a clone of its own, without your changes in {0}", own.checkout))
    return Project(nested_request(home, root, overrides, seed))


def _as_file_name(value: str) -> str:
    if re.fullmatch(r"\w[\w.-]{0,60}", value):
        return value
    return f"{re.sub(r'[^A-Za-z0-9.]', '_', os.path.basename(value))[:40]}-{digest_of(value)[:8]}"


def _deliver(project: Project, home: Project, targets: list[str], outcome: Outcome) -> Outcome:
    if outcome.status:
        return outcome._replace(failure=", ".join(last_failures(project.workspace)))
    made = products(project.assessor(), project.plan.steps_for(targets))
    return outcome._replace(products=[copy_with_companions(path, home.workspace.dist) for path in made])
