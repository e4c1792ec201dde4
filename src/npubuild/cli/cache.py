"""`npubuild cache`."""

from npubuild.cli.arguments import Call
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.report import text
from npubuild.report.text import say
from npubuild.session import caches


def main(call: Call) -> None:
    if call.names or (call.options.all and not call.options.prune):
        raise call.usage()
    project = call.open_project()
    cache = project.workspace.cache
    if call.options.prune:
        with workspace_lock(project.workspace):
            say(f"Freed {text.size(caches.prune(project.assessor(), call.options.all))}.")
    if project.read_only_cache:
        say(f"{project.read_only_cache} is read-only. Its entries are used, and new ones are kept here:")
    rows = []
    for part in caches.PARTS:
        entries = caches.entries_of(cache, part)
        rows.append((part, f"{len(entries)} entries", text.size(caches.bytes_in(entries))))
    text.show(f"{cache}\n{text.table(rows)}")
    if not call.options.prune:
        say(f"--prune deletes what has not been used for {caches.UNUSED_DAYS} days.")
        say("With --all, it deletes all that this workspace does not need.")
