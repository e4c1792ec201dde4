"""Records how a product was made, in a manifest beside it and its bill of materials."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from npubuild import VERSION
from npubuild.core import Problem
from npubuild.core.files import sha256_of
from npubuild.engine.assess import Assessor
from npubuild.engine.records import Record
from npubuild.engine.trees import open_tree
from npubuild.kinds import kind_named
from npubuild.kinds.base_fetching import FetchingKind, Part, PinnedKind
from npubuild.kinds.base_patching import CheckoutKind, PatchingKind
from npubuild.recipe.model import Step
from npubuild.recipe.settings import Stored
from npubuild.report.products import (
    CheckResult,
    Manifest,
    has_been_built_without_edits,
    read_manifest,
    save_manifest,
    sbom_path,
)


def is_final(product: Path) -> bool:
    """Tell whether a product's manifest is from a run that got through every check."""
    manifest = read_manifest(product)
    results = {check["result"] for check in manifest.get("checks", ())}
    return "npubuild" in manifest and results <= {"passed", "skipped"} and sbom_path(product).exists()


def write_manifest(
    product: Path,
    recipe: str,
    assessor: Assessor,
    steps: Sequence[Step],
    failed: Collection[str],
    machine: Mapping[str, object],
    settings: Mapping[str, Stored],
) -> None:
    """Write a product's manifest. `recipe` made the product, and `steps` are those of the whole run."""
    from npubuild.report.sbom import write_sbom  # a run with nothing to do starts faster without it

    lock = assessor.lock
    manifest = Manifest(
        file=product.name,
        sha256=sha256_of(product),
        npubuild=VERSION,
        settings=dict(settings),
        inputs={},
        patches={},
        commits={},
        local_edits={},
        values={},
        checks=[],
        box={**{key: value for key, value in machine.items() if key != "findings"}, "recorded": lock.machine},
    )
    for step in steps:
        record = _finished_record(assessor, step)
        if step.check and assessor.is_on(step):
            manifest["checks"].append(check_result(step, record, step.id in failed))
        if record:
            _add_inputs(manifest, step, record, assessor)
    manifest["checks"] += _checks_of_other_tasks(product, manifest, steps)
    leading_to_it = [step for step in assessor.plan.steps_for([recipe]) if _finished_record(assessor, step)]
    if trees := [rules for step in leading_to_it if (rules := assessor.view(step).tree)]:
        tree = open_tree(trees[-1], assessor.workspace, "")
        manifest["commits"], manifest["local_edits"] = tree.commits_and_edits()
        manifest["checkouts"] = assessor.workspace.portable(tree.checkouts())
    if manifest["local_edits"] and has_been_built_without_edits(product, manifest["sha256"]):
        manifest["also_without_edits"] = True
    recipes = {step.recipe for step in leading_to_it}
    values = {name: value for name, value in manifest["values"].items() if name.partition(".")[0] in recipes}
    write_sbom(product, manifest, _parts(assessor, leading_to_it, manifest), values)
    save_manifest(product, manifest)


def _finished_record(assessor: Assessor, step: Step) -> Record | None:
    with suppress(Problem):  # the run has reported it
        return assessor.finished_record(step.id)
    return None


def _checks_of_other_tasks(product: Path, manifest: Manifest, steps: Sequence[Step]) -> list[CheckResult]:
    """Return the checks that earlier runs have made on these very bytes. Their results stay true."""
    earlier = read_manifest(product)
    if earlier.get("sha256") != manifest["sha256"]:
        return []
    in_this_run = {step.id for step in steps}
    return [check for check in earlier.get("checks", ()) if check["check"] not in in_this_run]


def _parts(assessor: Assessor, steps: Sequence[Step], manifest: Manifest) -> list[Part]:
    """List a product's parts. A repository has the commit that was built, which may not be the fetched one."""
    parts, pins = [], assessor.lock.pins
    for step in steps:
        kind, record = kind_named(step.kind), _finished_record(assessor, step)
        if step.id in pins and isinstance(kind, PinnedKind):
            parts += kind.parts_in(pins[step.id])
        if not record or not isinstance(kind, CheckoutKind):
            continue
        cloner = assessor.cloning_step(step.id)
        url = str(pins.get(cloner.id, {}).get("url", "")) if cloner and assessor.is_on(cloner) else ""
        urls = kind.urls_read(record["published"])
        if url:
            urls["."] = url
        for path, commit in kind.commits_read(record["published"]).items():
            parts.append(_repository(step.recipe, path, commit, urls.get(path, "")))
    listed = {part.version for part in parts}
    in_place = {path: commit for path, commit in manifest["commits"].items() if commit not in listed}
    return parts + [_repository("sources", path, commit, "") for path, commit in in_place.items()]


def _repository(top: str, path: str, commit: str, url: str) -> Part:
    if path == ".":
        return Part("repository", url.rstrip("/").rpartition("/")[2].removesuffix(".git") or top, commit, url=url)
    return Part("repository", path, commit, url=url)


def check_result(step: Step, record: Record | None, has_failed: bool) -> CheckResult:
    if record is None:
        return CheckResult(check=step.id, result="failed" if has_failed else "not run", detail="")
    if record["skipped"]:
        return CheckResult(check=step.id, result="skipped", detail=record["skipped"])
    return CheckResult(check=step.id, result="passed", detail="; ".join(record["notes"]))


def _add_inputs(manifest: Manifest, step: Step, record: Record, assessor: Assessor) -> None:
    kind = kind_named(step.kind)
    if not isinstance(kind, FetchingKind) or kind.lists_values:
        manifest["values"] |= {f"{step.recipe}.{name}": value for name, value in record["published"].items()}
    pin = assessor.lock.pins.get(step.id)
    if pin is None:
        return
    if isinstance(kind, PatchingKind):
        manifest["patches"].update(pin)
    else:
        manifest["inputs"][step.id] = pin
