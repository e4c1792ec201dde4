"""`npubuild support`."""

from npubuild.cli.arguments import Call
from npubuild.diagnose import doctor
from npubuild.diagnose.rules import load_rules
from npubuild.report.text import near, say
from npubuild.session.examine import examine, write_support_archive


def main(call: Call) -> None:
    project = call.open_project()
    findings = examine(project.domain, project.assessor(), project.targets(call.names))
    rules = load_rules(folder / "rules" for folder in project.recipe_folders)
    archive = write_support_archive(
        project.workspace, project.settings, doctor.describe(project.domain, findings), rules
    )
    say(f"Wrote {near(archive)}")
    say("Credentials are removed; paths and host names are not. Read it before you send it.")
