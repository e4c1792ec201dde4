"""The commands. Each is the module of its name in this package."""

from typing import NamedTuple


class Command(NamedTuple):
    usage: str
    help: str
    flags: tuple[str, ...] = ()


COMMANDS = {
    "run": Command("[TASK...]", "Run tasks or steps; the word `run` is optional."),
    "list": Command("[TASK...]", "Show every step in run order, with its state."),
    "status": Command("[TASK...]", "Show what would run, and why."),
    "logs": Command("[STEP]", "Print a log, and follow it while its step runs."),
    "forget": Command("STEP...", "Make steps and their dependants run again."),
    "clean": Command("STEP...|--all", "Forget, and delete build folders.", ("--all", "--discard-edits")),
    "update": Command("[STEP...]", "Move the lock to the branch's head and the newest wheels."),
    "demo": Command("[COMMAND]", "Run the same recipes offline, on miniature sources."),
    "doctor": Command("", "Check the box.", ("--json", "--network")),
    "versions": Command("", "List the releases that fit this box.", ("--all",)),
    "explain": Command("[FILE|-]", "Find the cause of a failure in a log.", ("--json",)),
    "shell": Command("STEP", "Open a shell in a step's folder and environment."),
    "exec": Command("-- CMD...", "Run a command with the built torch_npu and CANN."),
    "support": Command("", "Pack what a bug report needs, without credentials."),
    "save_patch": Command("NAME", "Save your edits as patches/NAME.patch."),
    "cache": Command("", "Show the cache's size, or prune it.", ("--prune", "--all")),
    "reproduce": Command("", "Build again elsewhere, and compare."),
    "bundle": Command("[FILE]", "Pack all inputs for a box with no network.", ("--toolchains", "--arch=")),
    "report": Command("[RUN]", "Write a run's report.html again."),
    "help": Command("[settings]", "Show this, or every setting."),
}
DEFAULT_TASK = "build_torch_npu"
