"""`npubuild clean STEP`."""

from npubuild.cli.arguments import Call
from npubuild.engine.assess import Assessor
from npubuild.report.text import near, say
from npubuild.session import clean
from npubuild.session.holding import holding


def main(call: Call) -> None:
    if bool(call.names) == call.options.all:
        raise call.usage()
    project = call.open_project()
    assessor = project.assessor()
    names = project.plan.expand_all(project.targets(call.names)) if call.names else list(project.plan.steps)
    if call.options.dry_run:
        for path in _plan(call, assessor, names).outermost:
            say(f"would delete {near(path)}")
        say("Nothing was deleted.")
        return
    with holding(assessor, say):
        cleaning = _plan(call, assessor, names)
        forgotten, shelves = clean.carry_out(assessor, cleaning)
        if call.options.all:
            clean.allow_cached_artifacts(assessor)
    for shelf in shelves:
        say(f"moved the files that were added among the sources to {near(shelf)}")
    for path in cleaning.outermost:
        say(f"deleted {near(path)}")
    for path in cleaning.kept:
        say(f"kept {near(path)}: npubuild cannot tell that it made this")
    say(f"{len(forgotten)} step(s) will run again.")


def _plan(call: Call, assessor: Assessor, names: list[str]) -> clean.Cleaning:
    cleaning = clean.plan_cleaning(assessor, names)
    if not call.options.discard_edits:
        clean.refuse_to_lose_edits(cleaning)
    return cleaning
