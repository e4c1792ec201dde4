"""A step that builds in a tree, and reports its inputs outside it."""

import pytest
from harness import write

BUILD = """
import os
from pathlib import Path
from npubuild import step
from npubuild.incremental.tracing.observations import DiskState

header = Path(os.environ["HEADER"])
step.report_inputs({f"R{header}": DiskState(Path.cwd(), Path.cwd()).content_of(str(header))}, [])
if header.read_text() == "restless":
    header.write_text("changed meanwhile")
"""


@pytest.fixture
def sources(ws, tmp_path):
    """`install` puts a source outside the tree, so slowly that npubuild has looked ahead by then."""
    write(tmp_path / "sources/header", "first")
    write(ws.root / "recipes/build.py", BUILD)
    ws.recipe(f"""
        steps:
          - {{name: copy, snapshot: {{of: {tmp_path}/sources, into: tree}}}}
          - {{name: install, tree: {{path: tree}}, run: sleep 0.5; cp {tmp_path}/sources/header {tmp_path}/header}}
          - name: build
            needs: []
            after: [copy, install]
            tree: {{path: "{{{{ hello.tree }}}}"}}
            env: {{HEADER: {tmp_path}/header}}
            script: [build.py]
        """)
    ws.run("hello")
    return tmp_path / "sources"


def test_it_runs_again_only_if_an_earlier_step_of_the_run_has_changed_what_it_saw(ws, sources):
    write(sources / "notes", "")
    assert ws.run("hello").ran == ["hello:copy", "hello:install"]
    write(sources / "header", "second")
    assert ws.run("hello").ran == ["hello:copy", "hello:install", "hello:build"]


def test_a_file_outside_that_changes_while_it_runs_is_named(ws, sources):
    write(sources / "header", "restless")
    warnings = [event["text"] for event in ws.run("hello").events if event["event"] == "warning"]
    assert warnings == [f"{sources.parent}/header changed during the build: run again for it"]
    assert ws.run("hello").ran == ["hello:build"]
