"""The record of how a product was made, written beside it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from npubuild import store
from npubuild.engine.assess import Assessor
from npubuild.engine.records import Record
from npubuild.engine.trees import open_tree
from npubuild.errors import Problem
from npubuild.files import sha256_of
from npubuild.kinds import kind_named
from npubuild.products import CheckResult, Manifest, manifest_path, read_manifest
from npubuild.recipe.model import Step
from npubuild.version import VERSION


def is_final(product: Path) -> bool:
    """Whether its manifest is that of a run that got through every check."""
    manifest = read_manifest(product)
    results = {check["result"] for check in manifest.get("checks", ())}
    return "npubuild" in manifest and results <= {"passed", "skipped"}


def write_manifest(
    product: Path,
    recipe: str,
    assessor: Assessor,
    steps: Sequence[Step],
    failed: Collection[str],
    machine: Mapping[str, object],
) -> None:
    """`recipe` made the product, and `steps` are those of the whole run."""
    lock = assessor.lock
    manifest = Manifest(
        file=product.name,
        sha256=sha256_of(product),
        npubuild=VERSION,
        settings=lock.settings,
        inputs={},
        patches={},
        commits={},
        local_edits={},
        values={},
        checks=[],
        box={**{key: value for key, value in machine.items() if key != "findings"}, "recorded": lock.machine},
    )
    leading_to_it = assessor.plan.order([recipe])
    for step in steps:
        record = None
        with suppress(Problem):  # the run has reported it
            record = assessor.finished_record(step.id)
        if step.check and assessor.is_on(step):
            manifest["checks"].append(_check_result(step, record, step.id in failed))
        if record:
            _add_inputs(manifest, step, record, assessor)
        if record and step.id in leading_to_it and (rules := assessor.view(step).tree):
            commits, edits = open_tree(rules, assessor.workspace).commits_and_edits()
            manifest["commits"] |= commits
            manifest["local_edits"] |= edits
    store.save(manifest_path(product), manifest, indent=2)


def _check_result(step: Step, record: Record | None, has_failed: bool) -> CheckResult:
    if record is None:
        return CheckResult(check=step.id, result="failed" if has_failed else "not run", detail="")
    if record["skipped"]:
        return CheckResult(check=step.id, result="skipped", detail=record["skipped"])
    return CheckResult(check=step.id, result="passed", detail="; ".join(record["notes"]))


def _add_inputs(manifest: Manifest, step: Step, record: Record, assessor: Assessor) -> None:
    kind = kind_named(step.kind)
    if kind.lists_values:
        manifest["values"] |= {f"{step.recipe}.{name}": value for name, value in record["published"].items()}
    pin = assessor.lock.pins.get(step.id)
    if pin is None:
        return
    patches = kind.patches_in(pin)
    if patches is None:
        manifest["inputs"][step.id] = pin
    else:
        manifest["patches"].update(patches)
