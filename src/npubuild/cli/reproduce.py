"""`npubuild reproduce`."""

from npubuild.cli.arguments import Call
from npubuild.files import remove, sha256_of
from npubuild.report.text import near, say
from npubuild.session.reproduce import differing_members, prepare_second_build, write_differences
from npubuild.session.run import bring_up_to_date

MAX_NAMED = 20


def main(call: Call) -> int:
    if call.names:
        raise call.usage()
    again, task, first, second, checkout = prepare_second_build(call.open_project())
    if checkout:
        say(f"The lock alone does not describe these sources, so this reads {near(checkout)} again.")
    if status := bring_up_to_date(again, [task], call.run_options()):
        return status
    if sha256_of(first) == sha256_of(second):
        say(f"\nReproduced: both wheels have sha256\n  {sha256_of(first)}")
        remove(again.workspace.root)
        return 0
    names = differing_members(first, second) or ["(no member: only the packing differs)"]
    say(
        f"\nNOT reproduced. {near(second)} differs in {len(names)} file(s):",
        *(f"  {name}" for name in names[:MAX_NAMED]),
    )
    details = again.workspace.root / "diffoscope.txt"
    if write_differences(first, second, details):
        say(f"diffoscope's account: {near(details)}")
    else:
        say("With diffoscope installed, this shows how they differ.")
    return 1
