"""The record of how a product was made, written beside it."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from npubuild import store
from npubuild.engine.assess import Assessor
from npubuild.files import sha256_of
from npubuild.plan.resolve import path_of
from npubuild.sources import edits


def manifest_path(product: Path) -> Path:
    return product.with_name(f"{product.name}.manifest.json")


def write_manifest(product: Path, assessor: Assessor, names: Sequence[str], box: Mapping[str, Any]) -> None:
    context, lock = assessor.context, assessor.lock
    steps = [context.plan.steps[name] for name in names]
    records = {name: record for name in names if (record := assessor.verdict(name).record)}
    trees = [path_of(assessor.scope(), step, step.tree["path"]) for step in steps if step.tree and step.id in records]
    checks = [
        {
            "check": step.id,
            "result": "skipped" if record.skipped else "passed",
            "detail": record.skipped or "; ".join(record.notes),
        }
        for step in steps
        if step.check and (record := records.get(step.id))
    ]
    content = {
        "file": product.name,
        "sha256": sha256_of(product),
        "npubuild": version(),
        "settings": lock.settings,
        "inputs": {step.id: lock.pins[step.id] for step in steps if step.id in lock.pins and step.kind != "patch"},
        "patches": {
            name: sha for step in steps if step.kind == "patch" for name, sha in lock.pins.get(step.id, {}).items()
        },
        "local_edits": {
            name: sha256_of(tree / name) if (tree / name).is_file() else "deleted"
            for tree in trees
            if (tree / ".git").exists()
            for name in edits.in_checkout(tree, context.workspace.state)
        },
        # The toolchain is among these: what each step found or made.
        "values": {
            f"{step.recipe}.{name}": value
            for step in steps
            if step.id in records and step.kind != "pip"
            for name, value in records[step.id].published.items()
        },
        "checks": checks,
        "box": {**{key: value for key, value in box.items() if key != "findings"}, "recorded": lock.box},
    }
    store.save(manifest_path(product), content, indent=2)


def version() -> str:
    try:
        return importlib.metadata.version("npubuild")
    except importlib.metadata.PackageNotFoundError:
        return "from a checkout"
