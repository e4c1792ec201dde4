"""Makes an msopgen project, and builds a copy of it. An existing project is only ever read."""

import argparse
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from common.activated import activated
from common.packages import build_package

from npubuild.api import BuildTree, Problem, msg, replacing, step, write_atomically

MAX_JSON_BYTES = 1 << 20


def read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise Problem(msg("the file is larger than 1 MiB"), where=path, fix=msg("Check that it is the right file."))
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        fix = msg("Correct that line.")
        raise Problem(msg("not valid JSON: {0}", error.msg), where=f"{path}:{error.lineno}", fix=fix) from None
    except (ValueError, RecursionError):
        fix = msg("Save it as UTF-8.")
        raise Problem(msg("the file is not UTF-8 text, or is nested too deeply"), where=path, fix=fix) from None


def _plain_temporary_folder() -> str:
    """Find a temporary folder whose real path msopgen accepts. It refuses Chinese characters, for example."""
    own = os.path.realpath(tempfile.gettempdir())
    return own if re.fullmatch(r"[\w ./:+~-]+", own, re.ASCII) else "/tmp"


def generate(args: argparse.Namespace) -> None:
    project = args.project
    if project.is_dir() and any(project.iterdir()):
        if args.json:
            step.note(msg("{0} exists and is kept as it is; move it away to generate it again", project))
    elif not args.json:
        fix = msg("Correct op_project=, or pass op_json=FILE.")
        raise Problem(msg("there is no project here"), where=project, fix=fix)
    elif not args.soc:
        fix = msg("Pass it, as in soc=Ascend910B4 or soc=Ascend910_9392.")
        raise Problem(msg("msopgen needs the chip's exact name"), fix=fix)
    else:
        with tempfile.TemporaryDirectory(dir=_plain_temporary_folder()) as folder, replacing(project) as draft:
            # A copy, since msopgen objects to a file that others can write to.
            description = Path(folder, "operator.json")
            write_atomically(description, json.dumps(read_json(Path(args.json)), indent=2), 0o640)
            unit = "ai_core-ascend" + args.soc.removeprefix("Ascend")
            options = ["-i", str(description), "-f", "pytorch", "-c", unit, "-lan", "cpp", "-out", f"{folder}/project"]
            step.run(activated(args.env, "msopgen", "gen", *options))
            shutil.move(f"{folder}/project", draft)
    if not (project / "build.sh").is_file():
        fix = msg("Correct op_project=.")
        raise Problem(msg("this is not an msopgen project: it has no build.sh"), where=project, fix=fix)
    step.made(project / "build.sh")


def set_presets(tree: BuildTree, args: argparse.Namespace) -> None:
    tree.reset()
    presets = read_json(args.project / "CMakePresets.json")
    try:
        for preset in presets["configurePresets"]:
            variables = preset.setdefault("cacheVariables", {})
            for name, _, value in (each.partition("=") for each in args.presets):
                variables[name] = {"type": "PATH" if name.endswith("_PATH") else "STRING", "value": value}
    except (KeyError, TypeError, AttributeError):
        fix = msg("Take the file from a project that msopgen has made.")
        what = msg("it has no list of configurePresets")
        raise Problem(what, where=args.project / "CMakePresets.json", fix=fix) from None
    write_atomically(Path("CMakePresets.json").absolute(), json.dumps(presets, indent=4))


def build(args: argparse.Namespace) -> None:
    set_presets(BuildTree(Path.cwd()), args)
    build_package(args.env, "build_out/custom_opp_*.run")


def main() -> None:
    actions = {"generate": generate, "build": build}
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=actions)
    parser.add_argument("project", type=Path)
    parser.add_argument("presets", nargs="*")
    for name in ("json", "soc", "env"):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()
    actions[args.action](args)


if __name__ == "__main__":
    main()
