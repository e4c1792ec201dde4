"""doit's way into npubuild. doit.cfg routes the commands; this offers the tasks to a doit that has not read it."""

from npubuild.cli.doit_shim import tasks as task_npubuild

__all__ = ["task_npubuild"]
