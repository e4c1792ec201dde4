"""`npubuild doctor`."""

import json

from npubuild.ascend.domain import Ascend
from npubuild.cli.arguments import Call
from npubuild.diagnose import doctor
from npubuild.redact import redact
from npubuild.report import text
from npubuild.session.examine import examine


def main(call: Call) -> int:
    project = call.open_project()
    domain = project.domain
    findings = examine(domain, project.assessor(), project.targets(call.names), call.options.network)
    if call.options.json:
        print(redact(json.dumps(doctor.describe(domain, findings), indent=2)))
        return 0
    rows: list[tuple[str, str, str]] = []
    for finding in [*doctor.basics(project.machine), *findings]:
        rows.append((finding.subject, finding.level, finding.text))
        if finding.fix:
            rows.append(("", "fix:", finding.fix))
    print(redact(text.table(rows)))
    assert isinstance(domain, Ascend)
    if flags := domain.hardware.docker_flags():
        print("\nTo give a container these devices:\n  docker run", *flags, "IMAGE", sep=" \\\n    ")
    return 1 if any(finding.level == "problem" for finding in findings) else 0
