"""Writes a product's bill of materials in CycloneDX 1.6, from its manifest.

It has no time, no path and nothing of the machine, so a rebuild gives the same file.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from npubuild.core.document import Data
from npubuild.core.files import write_atomically
from npubuild.kinds.base_fetching import Part
from npubuild.report.products import Manifest, sbom_path

Component = dict[str, object]


def write_sbom(product: Path, manifest: Manifest, inputs: Collection[Part], values: Mapping[str, Data]) -> None:
    """Write the bill of materials. `inputs` and `values` are from the steps that lead to the product."""
    import uuid  # a run with nothing to do starts faster without it

    parts = [*inputs, *_edits(manifest), *_tools(values), *_bundled_libraries(product)]
    subject = _component(_product(product, manifest))
    components = sorted(map(_component, set(parts)), key=lambda component: str(component["bom-ref"]))
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([subject, components])).urn,
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "npubuild", "version": manifest["npubuild"]}]},
            "component": subject,
        },
        "components": components,
        "dependencies": [{"ref": subject["bom-ref"], "dependsOn": [each["bom-ref"] for each in components]}],
    }
    write_atomically(sbom_path(product), json.dumps(document, indent=2) + "\n")


def _product(product: Path, manifest: Manifest) -> Part:
    name, version = [*product.name.split("-"), ""][:2]
    role = "python package" if product.suffix == ".whl" else "product"
    return Part(role, name, version, manifest["sha256"])


def _edits(manifest: Manifest) -> Iterator[Part]:
    for name, sha256 in manifest["local_edits"].items():
        yield Part("deleted file", name) if sha256 == "deleted" else Part("edited file", name, sha256=sha256)


def _bundled_libraries(product: Path) -> Iterator[Part]:
    """Yield the libraries that auditwheel has copied into NAME.libs."""
    import zipfile

    if product.suffix == ".whl" and zipfile.is_zipfile(product):
        with zipfile.ZipFile(product) as wheel:
            for name in wheel.namelist():
                if found := re.fullmatch(r"[^/]+\.libs/(.+)", name):
                    yield Part("bundled library", found[1], sha256=hashlib.sha256(wheel.read(name)).hexdigest())


def _tools(values: Mapping[str, Data]) -> Iterator[Part]:
    """Yield the tools. A recipe that publishes a `version` has made or chosen one."""
    for name, value in values.items():
        if name.endswith(".version") and value:
            yield Part("toolchain", name.removesuffix(".version"), str(value))


def _component(part: Part) -> Component:
    kinds = {
        "toolchain": "application",
        "repository": "library",
        "python package": "library",
        "product": "library",
        "bundled library": "library",
    }
    component: Component = {
        "type": kinds.get(part.role, "file"),
        "bom-ref": "/".join(filter(None, [part.role, part.name, part.version, part.sha256[:12]])),
        "name": part.name,
        "description": part.role,
    }
    if part.version:
        component["version"] = part.version
    if part.sha256:
        component["hashes"] = [{"alg": "SHA-256", "content": part.sha256}]
    if part.role == "python package":
        component["purl"] = f"pkg:pypi/{part.name.lower().replace('_', '-')}@{quote(part.version)}"
    if part.url.startswith(("http://", "https://", "ssh://", "git://")):
        component["externalReferences"] = [{"type": "vcs", "url": quote(part.url, safe=":/@%")}]
    return component
