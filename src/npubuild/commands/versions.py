"""`npubuild versions`."""

import re
from collections.abc import Mapping

from npubuild.ascend import versions
from npubuild.commands.arguments import Call, Option, command
from npubuild.core.messages import msg
from npubuild.report import text
from npubuild.report.text import say


@command(
    "[NAME=VERSION]",
    msg("List what fits this machine, or a cann, torch, torch_npu or vllm_ascend."),
    Option("--all", msg("List every release.")),
)
def versions_command(call: Call) -> None:
    if call.names:
        raise call.usage()
    given, settings = _split(call.settings)
    ascend = call._replace(settings=settings).open_project().ascend
    matrix, pythons = ascend.matrix, sorted({python.version for python in ascend.machine.pythons})
    releases = versions.releases_with(matrix, given)
    rows = versions.release_rows(matrix, releases, given.get("cann", ascend.hardware.cann_version), pythons)
    shown = rows if call.options.all or given else versions.best_rows(rows)
    say(versions.describe_machine(ascend.hardware.cann_version, pythons), "")
    if not shown:
        say(msg("No release is known to fit that. --all alone lists every release."))
        return
    say(text.table([versions.HEADINGS, *shown]))
    if given and "cann" not in given:
        say("", *versions.declared_canns(matrix, releases))
    if vllm := versions.vllm_rows(matrix, [row.branch for row in shown], given):
        say(f"\n{text.table([versions.VLLM_HEADINGS, *vllm])}")
    if len(shown) < len(rows):
        say(msg("\n--all shows the other {0}.", len(rows) - len(shown)))


def _split(arguments: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The versions to start from, which may be written as pip has them, and the settings."""
    given, settings = {}, {}
    for spelling, value in arguments.items():
        name = spelling.replace("-", "_").lower()
        is_a_folder = name == "cann" and not re.fullmatch(r"=?\d[\w.-]*", value)
        if name in versions.STARTING_POINTS and value and not is_a_folder:
            given[name] = value.removeprefix("=")
        else:
            settings[spelling] = value
    return given, settings
