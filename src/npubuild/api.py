"""What a recipe's script may import from npubuild. All else is private. docs/recipes.md describes each name."""

import sys

from npubuild import step
from npubuild.compat.moved_modules import add_retired_names
from npubuild.core import Problem, msg, store
from npubuild.core.document import load as load_yaml
from npubuild.core.files import (
    digest_of,
    empty_folder,
    link,
    remove,
    replacing,
    sha256_of,
    write_atomically,
    write_script,
)
from npubuild.core.job import users_environment
from npubuild.host.pip import install_offline, run_pip
from npubuild.report.products import deliver
from npubuild.trees.build_tree import BuildTree
from npubuild.trees.ownership import set_aside
from npubuild.trees.repository import Repository
from npubuild.trees.sync import build_tree_for

__all__ = [
    "BuildTree",
    "Problem",
    "Repository",
    "build_tree_for",
    "deliver",
    "digest_of",
    "empty_folder",
    "install_offline",
    "link",
    "load_yaml",
    "msg",
    "remove",
    "replacing",
    "run_pip",
    "set_aside",
    "sha256_of",
    "step",
    "store",
    "users_environment",
    "write_atomically",
    "write_script",
]

add_retired_names(sys.modules[__name__])
