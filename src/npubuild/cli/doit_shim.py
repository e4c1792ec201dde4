"""Makes `doit X` in the checkout the same as `npubuild X`. doit.cfg maps each command to `Shim`."""

import sys
from collections.abc import Iterator
from typing import Any

from npubuild.cli.main import main


class Shim:
    doc_purpose = "npubuild's; see `doit help`"

    def __init__(self, **_: Any) -> None: ...

    @classmethod
    def get_name(cls) -> str:
        return "npubuild"

    def parse_execute(self, _: list[str]) -> int:
        return main(sys.argv[1:], "doit")  # doit has taken every name=value out of the list that it passes


def tasks() -> Iterator[dict[str, Any]]:
    """One task per recipe, for a doit that was given dodo.py without doit.cfg, as by `doit -f`."""
    from npubuild.cli.call import Call
    from npubuild.cli.project import Project

    settings = [word for word in sys.argv[1:] if "=" in word and not word.startswith("-")]
    for name, recipe in Project(Call("doit", [], "list", [], {}, {}, [])).plan.recipes.items():
        words = [sys.executable, "-m", "npubuild", str(name), *settings]
        yield {"basename": str(name), "doc": recipe.doc, "actions": [words], "verbosity": 2, "io": {"capture": False}}
