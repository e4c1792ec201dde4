"""Hashes what decides a script's behaviour: its code without comments, and the helpers that it imports."""

import io
import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypedDict

from npubuild.core.files import digest_of, sha256_of
from npubuild.core.store import memoised


class _Summary(TypedDict):
    code: str
    # Each module that it may import. Dots at the start make a name relative.
    imports: list[str]


def script_digest(script: Path, search: Sequence[Path], cache_file: Path) -> str:
    """Hash a script and its helpers from the folders in `search`. `cache_file` spares later runs the parsing."""
    codes = []
    beside = set[str]()
    for folder in search:
        beside.update(name.removesuffix(".py") for name in _names_in(folder))
    queue, seen = [script], {script}
    while queue:
        path = queue.pop()
        summary = memoised(cache_file, str(path), sha256_of(path), partial(_summarise, path))
        codes.append((path.name, summary["code"]))
        for module in summary["imports"]:
            if module.partition(".")[0] not in beside and not module.startswith("."):
                continue
            helpers = set(_files_of(module, path, search)) - seen
            queue += helpers
            seen |= helpers
    return digest_of(sorted(codes))


def _files_of(module: str, importer: Path, search: Sequence[Path]) -> Iterator[Path]:
    """Yield a module's file, and the __init__.py of each package on the way to it."""
    name = module.lstrip(".")
    level = len(module) - len(name)
    if level:  # a relative import
        search = importer.parents[level - 1 : level]
    for folder in search:
        path = folder
        for part in name.split("."):
            names = _names_in(path)
            if f"{part}.py" in names:
                yield path / f"{part}.py"
            if part not in names:
                break
            path = path / part
            if "__init__.py" in _names_in(path):
                yield path / "__init__.py"


@cache
def _names_in(folder: Path) -> frozenset[str]:
    return frozenset(os.listdir(folder)) if folder.is_dir() else frozenset()


def _summarise(path: Path) -> _Summary:
    import ast
    import tokenize

    source = path.read_bytes()
    try:
        tree = ast.parse(source)
        text = source.decode(tokenize.detect_encoding(io.BytesIO(source).readline)[0])
    except (SyntaxError, ValueError, RecursionError):  # running it shows the error
        return _Summary(code=sha256_of(path), imports=[])
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            imports += [start + alias.name for alias in node.names]
    return _Summary(code=digest_of(_without_comments(text)), imports=imports)


def _without_comments(text: str) -> list[str]:
    """Return the code as lines of text, since tokens and syntax trees differ between versions of Python."""
    import tokenize

    lines: list[str | None] = list(io.StringIO(text, newline=None))
    for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
        row, column = token.start
        line = lines[row - 1] if row <= len(lines) else None
        if line is not None and token.type in (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE):
            lines[row - 1] = line[:column].rstrip() or None
    return [line for line in lines if line is not None]
