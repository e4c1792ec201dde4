"""`npubuild stop`."""

from npubuild.cli.arguments import Call
from npubuild.report.text import say
from npubuild.session.attach import stop
from npubuild.session.sibling import siblings_of


def main(call: Call) -> None:
    if call.names:
        raise call.usage()
    workspace = call.open_project().workspace
    if stopped := list(filter(None, map(stop, [workspace, *siblings_of(workspace)]))):
        say(*(f"Stopped: {who}" for who in stopped), "Finished work is kept, and the same command goes on from there.")
    else:
        say("Nothing is running in this workspace.")
