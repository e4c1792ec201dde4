"""A reproducible build orchestrator for torch_npu."""

from npubuild.compat import moved_modules

# pyproject.toml reads it from here.
VERSION = "0.1.0"

moved_modules.install()
