"""All that a recipe's script may import from npubuild. docs/recipes.md describes each name."""

from npubuild import step, store
from npubuild.ascend.cann import find_canns
from npubuild.ascend.matrix import SUPPORTED, Matrix
from npubuild.ascend.npus import family_of
from npubuild.compat.cmake_build import CMakeBuild
from npubuild.compat.dependency_files import changed_outside, objects_of, objects_that_read
from npubuild.compile.database import write_editor_database
from npubuild.compile.launcher import Launcher, remote_name
from npubuild.document import load as load_yaml
from npubuild.errors import Problem
from npubuild.files import digest_of, empty_folder, link, remove, replacing, sha256_of, write_atomically, write_script
from npubuild.host.pip import install_offline, run_pip
from npubuild.host.pythons import choose as choose_python
from npubuild.host.pythons import find_pythons
from npubuild.host.pythons import probe as probe_python
from npubuild.job import users_environment
from npubuild.products import deliver
from npubuild.sources.build_tree import BuildTree
from npubuild.sources.contents import File, differing, read_file, write_file
from npubuild.sources.repository import Repository
from npubuild.sources.shelf import set_aside
from npubuild.sources.stage_cache import StageCache
from npubuild.sources.sync import build_tree_for

__all__ = [
    "SUPPORTED",
    "BuildTree",
    "CMakeBuild",
    "File",
    "Launcher",
    "Matrix",
    "Problem",
    "Repository",
    "StageCache",
    "build_tree_for",
    "changed_outside",
    "choose_python",
    "deliver",
    "differing",
    "digest_of",
    "empty_folder",
    "family_of",
    "find_canns",
    "find_pythons",
    "install_offline",
    "link",
    "load_yaml",
    "objects_of",
    "objects_that_read",
    "probe_python",
    "read_file",
    "remote_name",
    "remove",
    "replacing",
    "run_pip",
    "set_aside",
    "sha256_of",
    "step",
    "store",
    "users_environment",
    "write_atomically",
    "write_editor_database",
    "write_file",
    "write_script",
]
