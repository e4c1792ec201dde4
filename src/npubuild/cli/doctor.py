"""`npubuild doctor`."""

import json

from npubuild.ascend.domain import Ascend
from npubuild.cli.arguments import Call
from npubuild.diagnose import doctor
from npubuild.report import text
from npubuild.report.text import say
from npubuild.session.examine import examine


def main(call: Call) -> int:
    project = call.open_project()
    domain = project.domain
    findings = examine(domain, project.assessor(), project.targets(call.names), call.options.network)
    if call.options.json:
        text.show(json.dumps(doctor.describe(domain, findings), indent=2))
        return 0
    rows: list[tuple[str, str, str]] = []
    for finding in [*doctor.basics(project.machine), *findings]:
        rows.append((finding.subject, finding.level, finding.text))
        if finding.fix:
            rows.append(("", "fix:", finding.fix))
    text.show(text.table(rows))
    assert isinstance(domain, Ascend)
    if flags := domain.hardware.docker_flags():
        say("\nTo give a container these devices:")
        text.show(" \\\n    ".join(["  docker run", *flags, "IMAGE"]))
    return 1 if any(finding.level == "problem" for finding in findings) else 0
