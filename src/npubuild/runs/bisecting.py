"""Supports `git bisect`, which moves one repository and leaves its submodules where they were."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from npubuild.core.files import digest_of
from npubuild.core.mirrors import with_mirrors
from npubuild.core.redact import without_credentials
from npubuild.engine.events import last_failures
from npubuild.fetch.checkout import Target, check_out
from npubuild.fetch.commits import Fetcher
from npubuild.kinds import kind_named
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.plan.graph import Plan
from npubuild.trees.repository import Repository, Submodule
from npubuild.workspace.project import Project


def submodules_at_their_pins(project: Project, checkout: Path, elsewhere: Mapping[str, str]) -> list[str]:
    """Check out, in the workspace, each submodule that is not at its pin. Return PATH=FOLDER for each.

    One that is being bisected stays as it is, and so does one that is read from `elsewhere`.
    """

    def visit(parent: Repository, prefix: str, url: str, is_a_copy: bool) -> Iterator[str]:
        for submodule in parent.submodules("HEAD", url):
            path = prefix + submodule.path
            own = Repository(Path(elsewhere.get(path) or checkout / path))
            stays = own.is_checked_out() and (own.head() == submodule.commit or own.git_path("BISECT_START").exists())
            used = own if stays or path in elsewhere else _copy_at_pin(project, own, submodule, path)
            if path not in elsewhere and (is_a_copy or used is not own):
                yield f"{path}={used.folder}"
            yield from visit(used, f"{path}/", submodule.url, is_a_copy or used is not own)

    top = Repository(checkout)
    return list(visit(top, "", top.settings().get("remote.origin.url", str(checkout)), False))


def _copy_at_pin(project: Project, own: Repository, submodule: Submodule, path: str) -> Repository:
    """Check out a submodule at its pin. The person's own copy usually has the commit, and otherwise it is fetched."""
    workspace = project.workspace
    nearby = [str(own.folder)] if own.is_checked_out() and own.commit(submodule.commit) else []
    places = [*nearby, *with_mirrors([submodule.url], project.settings["git_mirrors"])]
    scratch = workspace.state / "tmp"
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("TMPDIR", str(scratch))  # as in a step
    entry = Fetcher(workspace.cache, os.environ, lambda *_: places).fetch(submodule.url, submodule.commit)
    folder = workspace.state / "pinned" / f"{Path(path).name}-{digest_of(path)[:8]}"
    check_out(
        [Target(folder, entry.folder, submodule.commit, without_credentials(submodule.url), "", [])], workspace.work
    )
    return Repository(folder)


def steps_before_checks(plan: Plan, task: str) -> list[str]:
    """List the steps that build and install a task. A check that fails must not keep the person's test from running."""
    steps = plan.steps_for([task])
    checks = [step.id for step in steps if step.check]
    left_out = set(checks).union(*map(plan.waiting_for, checks))
    return [step.id for step in steps if step.id not in left_out]


def has_failed_for_the_commit(project: Project) -> bool:
    """Tell whether each step that has just failed reads the checkout, or comes after one that does."""
    readers = [name for name, step in project.plan.steps.items() if isinstance(kind_named(step.kind), CheckoutKind)]
    return last_failures(project.workspace).keys() <= set(readers).union(*map(project.plan.waiting_for, readers))
