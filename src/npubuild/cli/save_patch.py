"""`npubuild save_patch NAME`."""

from npubuild.cli.arguments import Call
from npubuild.report.text import near, say
from npubuild.session.holding import holding
from npubuild.session.saving import save_patch


def main(call: Call) -> None:
    name = call.one_name().removesuffix(".patch")
    project = call.open_project()
    assessor = project.assessor()
    with holding(assessor, say):
        saved = save_patch(assessor, project.domain.default_task, name)
    say(f"Saved {near(saved.path)}:", *(f"  {name}" for name in saved.files))
    if saved.was_refreshed:
        say("It still holds its earlier changes. To save only your present edits, first take it out of patches=.")
    if saved.earlier:
        say(f"Its earlier version is in {near(saved.earlier)}.")
    say(f"Your edits are still in place. To build with it anywhere: patches={','.join(saved.patches)}")
