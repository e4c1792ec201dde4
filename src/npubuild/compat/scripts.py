"""How a person's copy of an earlier release's recipe calls the bundled scripts."""

from pathlib import Path

# Where the first release kept them.
FIRST_FOLDER = "scripts"
# These only put values into the step's key, or have no effect any more.
_RETIRED_OPTIONS = ("--against=", "--commits=", "--marker=", "--workspace=", "--unused=")


def moved_script(name: str, bundled: Path) -> Path | None:
    return next(bundled.glob(f"*/{Path(name).name}"), None) if Path(name).parent.name == FIRST_FOLDER else None


def without_retired_options(words: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return [word for word in words[:end] if not word.startswith(_RETIRED_OPTIONS)] + words[end:]
