"""`npubuild demo`: the real recipes, in a workspace of their own whose settings point at miniature sources."""

from npubuild.cli.call import Call
from npubuild.cli.main import dispatch, parse
from npubuild.cli.project import Project
from npubuild.demo.inputs import prepare
from npubuild.report.console import near


def main(call: Call) -> int:
    workspace = Project(call._replace(names=[])).workspace.work / "demo"
    prepare(workspace)
    words = [word for word in call.words[: len(call.words) - len(call.rest)] if not word.startswith("workspace=")]
    words.remove("demo")
    inner = parse([f"workspace={workspace}", "ignore_checks=disk", *words, *call.rest], call.program)
    if inner.command == "run":
        print(f"A demo in {near(workspace)}: the toolchain, the sources,\nCANN and the NPU are all stand-ins.\n")
    return dispatch(inner._replace(words=call.words, isolated=True))
