"""`npubuild status`: a dry run."""

import json

from npubuild import store
from npubuild.cli.arguments import Call
from npubuild.engine.workspace_lock import current_run
from npubuild.report import text
from npubuild.session.steps import outlook_of, running_steps
from npubuild.wording import worded


def main(call: Call) -> None:
    project = call.open_project()
    assessor, holder = project.assessor(), current_run(project.workspace)
    running = running_steps(holder)
    steps = [step for step in project.plan.steps_for(project.targets(call.names)) if assessor.is_on(step)]
    outlooks = [outlook_of(assessor, step.id, running) for step in steps]
    done = sum(each["state"] in ("done", "skipped") for each in outlooks)
    if call.options.json:
        run = {"who": holder.who, "steps": list(running.values())} if holder else None
        found = {"format": store.FORMAT, "up_to_date": done == len(steps), "run": run, "steps": outlooks}
        text.show(json.dumps(found, indent=2))
        return
    if holder:
        text.say(f"A run is under way: {holder.who}")
    rows = []
    for each in sorted(outlooks, key=lambda each: each["state"] == "skipped"):
        if each["name"] in running:
            rows.append((each["state"], each["name"], text.activity(running[each["name"]])))
        elif each["state"] != "done":
            rows.append((each["state"], each["name"], "; ".join(map(worded, each["reasons"]))))
    if rows:
        text.show(text.table(rows))
    text.say(f"{done} of {len(steps)} steps are up to date.")
