"""`npubuild demo`: the real recipes, in a workspace of their own whose settings point at miniature sources."""

from npubuild.cli.arguments import Call, parse
from npubuild.cli.main import dispatch
from npubuild.demo.inputs import NOTICE, prepare
from npubuild.report.text import near, say
from npubuild.session.project import workspace_root


def main(call: Call) -> int:
    workspace = (workspace_root(call.request()) / "work").resolve() / "demo"
    prepare(workspace)
    words = [word for word in call.words[: len(call.words) - len(call.rest)] if not word.startswith("workspace=")]
    words.remove("demo")
    inner = parse([f"workspace={workspace}", "ignore_checks=disk", *words, *call.rest], call.program)
    if inner.command in ("run", "test"):
        say(f"A demo in {near(workspace)}.", f"{NOTICE}\n")
    return dispatch(inner._replace(words=call.words, isolated=True))
