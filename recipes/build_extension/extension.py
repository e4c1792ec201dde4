"""Builds, installs and tests a PyTorch extension in Ascend C."""

import argparse
import shlex
from pathlib import Path

from common.activated import activated, add_device_options, has_device

from npubuild.api import (
    BuildTree,
    Problem,
    build_tree_for,
    deliver,
    install_offline,
    msg,
    remove,
    sha256_of,
    step,
    write_atomically,
    write_script,
)

# The extension has no RPATH and imports nothing, so torch and torch_npu come first.
CUSTOM_ADD = """
import sys, torch, torch_npu, op_extension
left, right = ([(index * step) % 97 + 1 for index in range(8 * 2048)] for step in (7, 13))
on_device = [torch.tensor(values).int().reshape(8, 2048).npu() for values in (left, right)]
found = op_extension.ops.custom_add(*on_device).cpu().flatten().tolist()
expected = [a + b for a, b in zip(left, right)]
print(f"custom_add({left[:4]}, {right[:4]}, ...) gives {found[:4]} on the NPU and {expected[:4]} on the CPU")
if found != expected:
    at = next((i for i, pair in enumerate(zip(found, expected)) if pair[0] != pair[1]), 0)
    sys.exit(f"error: custom_add gives other values than the CPU: {found[at : at + 4]}, not {expected[at : at + 4]}")
print(f"custom_add agrees with the CPU in all {len(expected)} values")
"""
# The example of op-plugin 7.1.0 to 7.3.0 has this in place of a chip's name, and reads no variable.
_PLACEHOLDER = b"Ascendxxxyy"


def fill_in_the_chip(tree: BuildTree, soc: str) -> None:
    for name in tree.files:
        if name.endswith(("CMakeLists.txt", ".cmake")) and _PLACEHOLDER in (text := tree.read(name)):
            if not soc:
                fix = msg("Pass it, as in soc=Ascend910B4 or soc=Ascend910_9392.")
                raise Problem(msg("this extension needs the chip's exact name"), fix=fix)
            write_atomically(tree.root / name, text.replace(_PLACEHOLDER, soc.encode()))


def write_npu_smi(tools: Path, chip: str) -> None:
    """Write an npu-smi that names the chip to build for, since the example of 26.1.0 asks `npu-smi info`."""
    row = shlex.quote(f"| 0     {chip.removeprefix('Ascend')}    | OK |")
    real = 'PATH=${PATH#*:} exec npu-smi "$@"'
    write_script(tools / "npu-smi", f'[ "$*" = info ] || {real}\necho "| NPU   Name | Health |"; echo {row}')


def build(args: argparse.Namespace) -> None:
    tree = build_tree_for(args.path, spare=Path("source"))
    if "setup.py" not in tree.files:
        fix = msg("Pass the extension's own folder as extension=.")
        raise Problem(msg("there is no setup.py here"), where=tree.origin["checkout"], fix=fix)
    if not args.npu_arch:
        fix = msg("Pass an A2, A3, 310P or 950 chip as soc=.")
        raise Problem(msg("bisheng's --npu-arch for this chip is not known"), fix=fix)
    found, bisheng = step.attempt(activated(args.env, "bash", "-c", "command -v bisheng"))
    if not found:
        raise Problem(msg("bisheng: command not found"), fix=msg("Install CANN's toolkit, or name one with cann=DIR."))
    source, tools = tree.root, Path("bin").absolute()
    tree.reset()
    fill_in_the_chip(tree, args.soc)
    write_npu_smi(tools, args.soc or args.family)
    # op-plugin's example of 26.0.0 hard-codes the architecture.
    rewrite = f"case $word in --npu-arch=*) word=--npu-arch={args.npu_arch};; esac"
    follow_chip = f'for word; do shift; {rewrite}; set -- "$@" "$word"; done'
    write_script(tools / "bisheng", f'{follow_chip}\nexec {shlex.quote(bisheng.splitlines()[-1])} "$@"')
    prepare = f'PATH={shlex.quote(str(tools))}:"$PATH"'
    if args.soc:
        prepare += f"; export SOC_VERSION={args.soc}"
    step.run(activated(args.env, "python", "setup.py", "bdist_wheel", then=prepare), source)
    wheels = list(source.glob("dist/*.whl"))
    if len(wheels) != 1:
        fix = msg("Its output above should say why.")
        raise Problem(msg("setup.py left {0} wheels in dist/", len(wheels)), fix=fix)
    wheel = deliver(wheels[0], args.dist) if args.dist else wheels[0]
    step.watch(wheel)
    step.publish(wheel=wheel, sha256=sha256_of(wheel))


def install(args: argparse.Namespace) -> None:
    """Install the extension beside the venv, not in it, so that `clean` can remove it."""
    site = Path.cwd()
    for old in site.iterdir():
        remove(old)
    install_offline(args.python, "--no-deps", "--target", site, args.path)
    write_atomically(
        site.parent / "activate.sh", f'export PYTHONPATH={shlex.quote(str(site))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
    )
    step.made(site)


def test(args: argparse.Namespace) -> None:
    """Run each test by itself, since upstream's build_and_run.sh scripts always exit with 0."""
    if not has_device(args):
        return
    tests = sorted(args.path.glob("test*/test*.py"))
    if has_custom_add := any(
        "custom_add" in file.read_text(errors="replace") for file in args.path.glob("op_extension/**/*.py")
    ):
        said = step.output(activated(args.env, "python", "-c", CUSTOM_ADD))
        step.note("; ".join(line for line in said.splitlines() if line.startswith("custom_add")))
    for file in tests:
        step.run(activated(args.env, "python", file.name), file.parent)
    if not tests and not has_custom_add:
        step.skip(msg("the extension has no test/test*.py"))


def main() -> None:
    actions = {"build": build, "install": install, "test": test}
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=actions)
    parser.add_argument("path", type=Path)
    add_device_options(parser)
    for name in ("npu-arch", "soc", "family", "python"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--dist", type=Path)
    args = parser.parse_args()
    actions[args.action](args)


if __name__ == "__main__":
    main()
