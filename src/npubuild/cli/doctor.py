"""`npubuild doctor`."""

import json
from concurrent.futures import ThreadPoolExecutor

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.diagnose import doctor
from npubuild.diagnose.checks import Finding
from npubuild.redact import redact
from npubuild.report import text


def examine(project: Project) -> list[Finding]:
    plan, assessor, at = project.plan, project.assessor(), project.situation()
    steps = [plan.steps[name] for name in plan.order(project.targets()) if assessor.is_on(plan.steps[name])]
    recipes = [plan.recipes[name] for name in dict.fromkeys(step.recipe for step in steps)]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: project.box.smi)
        findings = doctor.examine(at, recipes, assessor.scope())
    if "--network" in project.call.flags:
        from npubuild.diagnose.network import check_sources

        findings += check_sources(steps, assessor.scope())
    return doctor.basics(at) + findings


def main(call: Call) -> int:
    project = Project(call)
    findings = examine(project)
    if "--json" in call.flags:
        print(redact(json.dumps(doctor.snapshot(project.situation(), findings), indent=2)))
        return 0
    rows = [row for f in findings for row in [(f.subject, f.level, f.text), ("", "fix:", f.fix)][: 1 + bool(f.fix)]]
    print(redact(text.table(rows)))
    if flags := doctor.docker_flags(project.situation()):
        print("\nTo give a container these NPUs:\n  docker run", *flags, "IMAGE", sep=" \\\n    ")
    return int(any(finding.level == "problem" for finding in findings))
