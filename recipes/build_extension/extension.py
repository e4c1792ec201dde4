"""Builds, installs and tests a PyTorch extension in Ascend C."""

import argparse
import shlex
from pathlib import Path

from common.activated import activated, add_device_options, has_device

from npubuild.api import (
    Problem,
    build_tree_for,
    install_offline,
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
if op_extension.ops.custom_add(*on_device).cpu().flatten().tolist() != [a + b for a, b in zip(left, right)]:
    sys.exit("error: custom_add gives other values than the CPU")
print("custom_add agrees with the CPU")
"""


def build(args: argparse.Namespace) -> None:
    tree = build_tree_for(args.path, spare=Path("source"))
    if "setup.py" not in tree.files:
        fix = "Pass the extension's own folder as extension=."
        raise Problem("there is no setup.py here", where=tree.origin["checkout"], fix=fix)
    if not args.npu_arch:
        raise Problem(
            "bisheng's --npu-arch for this chip is not known", fix="Pass an A2, A3, 310P or 950 chip as soc=."
        )
    found, bisheng = step.attempt(activated(args.env, "bash", "-c", "command -v bisheng"))
    if not found:
        raise Problem("bisheng: command not found", fix="Install CANN's toolkit, or name one with cann=DIR.")
    source, tools = tree.root, Path("bin").absolute()
    tree.reset()
    # op-plugin's example hard-codes the architecture.
    rewrite = f"case $word in --npu-arch=*) word=--npu-arch={args.npu_arch};; esac"
    follow_chip = f'for word; do shift; {rewrite}; set -- "$@" "$word"; done'
    write_script(tools / "bisheng", f'{follow_chip}\nexec {shlex.quote(bisheng.splitlines()[-1])} "$@"')
    prepare = f'PATH={shlex.quote(str(tools))}:"$PATH"'
    if args.soc:
        prepare += f"; export SOC_VERSION={args.soc}"
    step.run(activated(args.env, "python", "setup.py", "bdist_wheel", then=prepare), source)
    wheels = list(source.glob("dist/*.whl"))
    if len(wheels) != 1:
        raise Problem(f"setup.py left {len(wheels)} wheels in dist/", fix="Its output above should say why.")
    step.made(wheels[0])
    step.publish(wheel=wheels[0], sha256=sha256_of(wheels[0]))


def install(args: argparse.Namespace) -> None:
    """Beside the venv, not in it, so that `clean` can take it out again."""
    site = Path.cwd()
    for old in site.iterdir():
        remove(old)
    install_offline(args.python, "--no-deps", "--target", site, args.path)
    write_atomically(
        site.parent / "activate.sh", f'export PYTHONPATH={shlex.quote(str(site))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
    )
    step.made(site)


def test(args: argparse.Namespace) -> None:
    """Each test runs by itself, since upstream's build_and_run.sh scripts exit 0 whatever happens."""
    if not has_device(args):
        return
    tests = sorted(args.path.glob("test*/test*.py"))
    if has_custom_add := any(
        "custom_add" in file.read_text(errors="replace") for file in args.path.glob("op_extension/**/*.py")
    ):
        step.run(activated(args.env, "python", "-c", CUSTOM_ADD))
    for file in tests:
        step.run(activated(args.env, "python", file.name), file.parent)
    if not tests and not has_custom_add:
        step.skip("the extension has no test/test*.py")


def main() -> None:
    actions = {"build": build, "install": install, "test": test}
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=actions)
    parser.add_argument("path", type=Path)
    add_device_options(parser)
    for name in ("npu-arch", "soc", "python"):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()
    actions[args.action](args)


if __name__ == "__main__":
    main()
