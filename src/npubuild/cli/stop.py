"""`npubuild stop`."""

from npubuild.cli.arguments import Call
from npubuild.report.text import say
from npubuild.session.attach import stop


def main(call: Call) -> None:
    if call.names:
        raise call.usage()
    if who := stop(call.open_project().workspace):
        say(f"Stopped: {who}", "Finished work is kept, and the same command goes on from there.")
    else:
        say("Nothing is running in this workspace.")
