"""Runs a script in a new copy of the sources. Only its compiles are cached."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from npubuild import step
from npubuild.core.contents import File, write_file
from npubuild.core.files import remove
from npubuild.incremental.profile import BuildOptions, Profile
from npubuild.incremental.toolbox import Toolbox, disk_state_for
from npubuild.incremental.tracing.observations import CleanState, Observation, encode
from npubuild.incremental.tracing.watcher import Invocation
from npubuild.trees.build_tree import BuildTree


def run_in_copy(
    sources: BuildTree, argv: Sequence[str], options: BuildOptions, profile: Profile, replaced: Mapping[str, bytes]
) -> int:
    """Copy the sources to the current folder, with some files `replaced`. Run the script, and return its status."""
    root = Path.cwd()
    for old in root.iterdir():
        remove(old)
    for name, content_id in sources.files.items():
        write_file(root, name, File(replaced.get(name, sources.read(name)), content_id.split()[0]))
    copy, original = (disk_state_for(options, profile, tree) for tree in (root, sources.root))
    toolbox = Toolbox(options, copy)
    toolbox.activate(profile)
    done = toolbox.watcher.run(Invocation(argv, str(root), os.environ), capture=False)
    step.measured(**toolbox.compiler.figures())
    if not done.status and not done.trace.untraced:
        inputs = {}
        for (access, path), state in done.trace.inputs.items():
            if copy.is_in_tree(path):  # the step depends on the original
                path = path.replace(copy.tree_prefix[:-1], original.tree_prefix[:-1], 1)
            inputs[Observation(access, path)] = state
        step.report_inputs(encode(CleanState(original, sources.files).build_inputs(inputs)), copy.products)
    return done.status
