"""`npubuild demo`: the real recipes, in a workspace of their own whose settings point at miniature sources."""

from npubuild.commands.arguments import Call, command, parse
from npubuild.commands.main import dispatch
from npubuild.core.messages import msg
from npubuild.demo.inputs import NOTICE, prepare
from npubuild.report.text import near, say
from npubuild.workspace.project import workspace_root


@command("[COMMAND]", msg("Run the same recipes offline, on miniature sources."))
def demo_command(call: Call) -> int:
    workspace = (workspace_root(call.request()) / "work").resolve() / "demo"
    prepare(workspace)
    words = [word for word in call.words[: len(call.words) - len(call.rest)] if not word.startswith("workspace=")]
    words.remove("demo")
    inner = parse([f"workspace={workspace}", "ignore_checks=disk", *words, *call.rest], call.program)
    if inner.command in ("run", "test"):
        say(msg("A demo in {0}.", near(workspace)), NOTICE, "")
    return dispatch(inner._replace(words=call.words, isolated=True))
