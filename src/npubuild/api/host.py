"""Lets scripts examine the Pythons and the libraries of this machine."""

from npubuild.host.libraries import parse_ldd
from npubuild.host.pythons import find_python

__all__ = ["find_python", "parse_ldd"]
