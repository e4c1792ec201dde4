"""Implements `cache`, which measures and prunes the cache."""

from npubuild.cache.access import PARTS
from npubuild.cache.entries import own_entries
from npubuild.commands.arguments import Call, Option, command
from npubuild.core import msg
from npubuild.report import text
from npubuild.report.text import say
from npubuild.runs.limits import UNUSED_DAYS, bytes_in, delete_entries, entries_to_prune, limit_in


@command(
    "",
    msg("Show the cache's size, or prune it."),
    Option("--prune", msg("Delete what has not been used for 30 days, or is beyond cache_limit=.")),
    Option("--all", msg("With --prune, delete all that this workspace does not need.")),
    Option("-n --dry-run", msg("Only show what would be deleted.")),
)
def cache_command(call: Call) -> None:
    if call.names or ((call.options.all or call.options.dry_run) and not call.options.prune):
        raise call.usage()
    project = call.open_project()
    cache = project.workspace.cache
    limit = 0 if call.options.all else limit_in(project)
    if call.options.dry_run:
        to_delete = entries_to_prune(project.assessor(), limit, UNUSED_DAYS)
        for entry in to_delete:
            sized = f"{text.near(entry)} ({text.size(bytes_in([entry]))})"
            say(msg("would delete {0}", sized))
        say(msg("That would free {0}. Nothing was deleted.", text.size(bytes_in(to_delete))))
        return
    if call.options.prune:
        with project.lock_workspace():
            freed = delete_entries(entries_to_prune(project.assessor(), limit, UNUSED_DAYS))
        say(msg("Freed {0}.", text.size(freed)))
    project.warn_of_an_unusable_cache()
    if project.read_only_cache:
        say(msg("{0} is read-only. Its entries are used, and new ones are kept here:", project.read_only_cache))
    rows = []
    for part in PARTS:
        entries = own_entries(cache, part)
        rows.append((part, msg("{0} entries", len(entries)), text.size(bytes_in(entries))))
    say(f"{cache}\n{text.table(rows)}")
    if not call.options.prune:
        say(msg("--prune deletes what has not been used for {0} days.", UNUSED_DAYS))
        say(msg("With --all, it deletes all that this workspace does not need."))
