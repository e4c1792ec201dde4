"""`npubuild bundle`."""

from pathlib import Path

from npubuild.cli.arguments import Call
from npubuild.errors import unknown
from npubuild.report import text
from npubuild.report.text import say
from npubuild.session.bundling import open_scratch_project, pack
from npubuild.session.run import bring_up_to_date

ARCHITECTURES = ("aarch64", "x86_64")


def main(call: Call) -> int:
    project = call.open_project()
    arch = call.options.arch or project.machine.arch
    if arch not in (*ARCHITECTURES, project.machine.arch):
        raise unknown("architecture", arch, ARCHITECTURES)
    target = Path(call.one_name(str(project.workspace.dist / f"npubuild-bundle-{arch}.tar"))).absolute()
    there, fetching = open_scratch_project(project, arch)
    if status := bring_up_to_date(there, fetching, call.run_options()):
        return status
    packed = pack(project, there, target, call.options.toolchains)
    say(f"\nWrote {text.near(target)} ({text.size(target.stat().st_size)}), for {arch} and Python {packed.python}.")
    for part in packed.left_out:
        say(f"Not included: {part}")
    say("On the other machine:")
    text.show(f"  tar xf {target.name} npubuild && cd npubuild")
    text.show(f"  ./run doit {project.domain.default_task} bundle=../{target.name}")
    return 0
