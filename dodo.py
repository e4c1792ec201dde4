"""Loads npubuild into doit. You can add task_* functions of your own, and name a recipe or step in their task_dep."""

from npubuild.dodo import task_npubuild

__all__ = ["task_npubuild"]
