"""Builds torch_npu reproducibly."""

# pyproject.toml reads it from here.
VERSION = "0.4.0"
