"""`npubuild ignore`. doit carries it out for the user's own tasks, so only npubuild's get here."""

from npubuild.cli.arguments import Call
from npubuild.errors import Problem


def main(call: Call) -> None:
    if not call.names:
        raise call.usage()
    names = call.open_project().targets(call.names)
    raise Problem(
        f"{names[0]} cannot be ignored: later steps would use a result that is missing or out of date",
        fix=f"A setting can switch most steps off or replace them: see `npubuild help {names[0]}`.",
    )
