"""Provides what every other package needs: errors, messages, files, stored JSON, YAML and secrets."""

from npubuild.core.errors import Problem, some_of, unknown
from npubuild.core.messages import joined, msg

__all__ = ["Problem", "joined", "msg", "some_of", "unknown"]
