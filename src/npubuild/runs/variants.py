"""Runs several builds from one command. Each has its own workspace inside this one, and they share the cache."""

import itertools
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.ascend.facts import Ascend
from npubuild.core import Problem, joined, msg
from npubuild.core.document import located, where
from npubuild.core.files import digest_of, write_atomically
from npubuild.report.products import copy_with_companions
from npubuild.report.text import say
from npubuild.runs.finish import products
from npubuild.runs.options import EXIT_STATUS
from npubuild.runs.result import Result, refusal, result_of, wheel_at
from npubuild.runs.start import check_without_running, reject_release_with_dev_settings
from npubuild.workspace.layers import Request
from npubuild.workspace.nested import VARIANTS, fill_nested, own_sources, request_for
from npubuild.workspace.project import Project

MAX_VARIANTS = 64
# The value of each setting that varies.
Variant = Mapping[str, str]


class VariantOutcome(NamedTuple):
    variant: Variant
    status: int
    seconds: float
    result: Result
    # What it has delivered.
    products: Sequence[Path] = ()


def variants_in(arguments: Mapping[str, str], names: Sequence[str]) -> list[Variant]:
    """List every combination of the values, or nothing if no argument has several."""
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
    request: Request, variants: Sequence[Variant], tasks: list[str], build: Callable[[Project], int], check_first: bool
) -> Iterator[VariantOutcome]:
    """Check the input of all variants, and build each. A failure does not stop the rest, but a stop request does."""
    homes = [home_of(request, variant) for variant in variants]
    targets = homes[0].targets(tasks)
    homes[0].refuse_to_start_in_a_checkout()
    if check_first:
        _check_each(variants, homes, targets)
    _remember_the_other_arguments(request, variants[0])
    # A new build starts from the lock of one with the same first value, so that all Pythons get one commit.
    seeds: dict[str, Path] = {}
    delivered: list[Path] = []
    for number, (variant, home) in enumerate(zip(variants, homes, strict=True), 1):
        say(msg("\nBuild {0} of {1}: {2}", number, len(variants), describe(variant)))
        started, group = time.monotonic(), variant.get(Ascend.variant_settings[0], "")
        try:
            _bring_lock_in(home, variant, seeds.get(group))
            project = open_variant(home, variant, is_building=True)
            status = build(project)
            _take_lock_out(home, variant)
            outcome = VariantOutcome(variant, status, time.monotonic() - started, result_of(project, targets, status))
            seeds.setdefault(group, project.workspace.lock_file)
            if status:
                folder = shlex.quote(str(project.workspace.root))
                say(msg("For this build, give workspace={0} to `{program} logs`, `explain` or `support`.", folder))
            else:
                outcome = _deliver(project, home, targets, outcome, delivered)
        except Problem as problem:
            say(msg("error: {0}", problem))
            outcome = VariantOutcome(variant, EXIT_STATUS["failed"], time.monotonic() - started, refusal(problem))
        delivered += outcome.products
        yield outcome
        if outcome.status == EXIT_STATUS["interrupted"]:
            return


def home_of(request: Request, variant: Variant) -> Project:
    """Open the outer workspace with one build's values."""
    return Project(request._replace(arguments={**request.arguments, **variant}, is_one_of_a_list=True))


def _check_each(variants: Sequence[Variant], homes: Sequence[Project], targets: list[str]) -> None:
    reject_release_with_dev_settings(homes[0], targets)
    faults = []
    for variant, home in zip(variants, homes, strict=True):
        try:
            if home.lock.frozen:
                _bring_lock_in(home, variant, None)
            else:  # a new one's lock comes from the build before it
                fill_nested(home, root_of(home, variant), follow_lock=False)
            if not home.settings["bundle"]:  # what it holds is known only when the build has opened it
                check_without_running(open_variant(home, variant), targets)
        except Problem as problem:
            faults.append(joined(": ", [describe(variant), problem]))
    if faults:
        raise Problem(joined("\n", faults), fix=msg("No build was begun."))


def describe(variant: Variant) -> str:
    return " ".join(f"{name}={value}" for name, value in variant.items())


def _remember_the_other_arguments(request: Request, varying: Variant) -> None:
    others = {name: value for name, value in request.arguments.items() if name not in varying}
    project = Project(request._replace(arguments=others))
    project.memory.save(project.settings)


def root_of(home: Project, variant: Variant) -> Path:
    return home.workspace.work / VARIANTS / "-".join(map(_as_file_name, variant.values()))


def _lock_to_commit(home: Project, variant: Variant) -> Path:
    return home.workspace.root / f"npubuild.{root_of(home, variant).name}.lock"


def _bring_lock_in(home: Project, variant: Variant, seed: Path | None) -> None:
    """Copy in the lock that can be committed, if it has changed since it was last written."""
    workspace, root = home.workspace, root_of(home, variant)
    committed, its_own = _lock_to_commit(home, variant), root / workspace.lock_file.name
    root.mkdir(parents=True, exist_ok=True)
    if committed.exists():
        text = os.fsdecode(committed.read_bytes())
        if not its_own.exists() or workspace.portable(os.fsdecode(its_own.read_bytes())) != text:
            write_atomically(its_own, workspace.local(text))
    fill_nested(home, root, seed, follow_lock=not (committed.exists() and home.lock.frozen))


def _take_lock_out(home: Project, variant: Variant) -> None:
    its_own = root_of(home, variant) / home.workspace.lock_file.name
    if its_own.exists() and not home.lock.frozen:
        write_atomically(_lock_to_commit(home, variant), home.workspace.portable(os.fsdecode(its_own.read_bytes())))


def open_variant(home: Project, variant: Variant, is_building: bool = False) -> Project:
    """Open one build of a list. Before a build, also say which checkout it reads."""
    # A setting that has been reset here must not stay remembered there.
    unset = home.settings.declared.keys() - home.settings.origins.keys() - {"cache", "workspace"}
    overrides: dict[str, object] = {**dict.fromkeys(unset, ""), **home.ascend.settings_to_share()}
    own = own_sources(home)
    if own and own.is_asked_for:
        overrides |= own.settings
    project = Project(request_for(home, root_of(home, variant), overrides))
    if own and is_building:
        if own.is_asked_for:
            say(msg("It is built from your checkout {0}", own.checkout))
        else:
            project.warn(msg("this build has a clone of its own, without your changes in {0}", own.checkout))
    return project


def _as_file_name(value: str) -> str:
    if re.fullmatch(r"\w[\w.-]{0,60}", value):
        return value
    return f"{re.sub(r'[^A-Za-z0-9.]', '_', os.path.basename(value))[:40]}-{digest_of(value)[:8]}"


def _deliver(
    project: Project, home: Project, targets: list[str], outcome: VariantOutcome, earlier: list[Path]
) -> VariantOutcome:
    """Deliver a build's products. One with the name of an `earlier` product of this command gets its own folder."""
    copies = []
    for path in products(project.assessor(), project.plan.steps_for(targets)):
        folder = home.workspace.dist
        if folder / path.name in earlier:
            folder /= project.workspace.root.name
        copies.append(copy_with_companions(path, folder))
    if copies:
        outcome.result["wheel"] = wheel_at(copies[-1])
    return outcome._replace(products=copies)
