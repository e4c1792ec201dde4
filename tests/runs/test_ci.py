"""What a team's CI needs: JSON, required checks, lists of builds with locks, and limits."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import CHECKOUT, Workspace, write

from npubuild.core.files import sha256_of
from npubuild.demo import inputs
from npubuild.report.products import Manifest, deliver, save_manifest
from npubuild.report.sbom import write_sbom

CHECKED = """
product: "{{ work }}/a.whl"
steps:
  - {name: a, run: 'echo {{ settings.branch }} > a.whl'}
  - {name: device, check: true, run: 'echo "skipped=no NPU" >> "$STEP_OUTPUT"'}
"""


def test_json_describes_a_run_that_has_succeeded(ws):
    ws.recipe(CHECKED)
    first = ws.json("hello")
    assert (first["ok"], first["failed"], first["wheel"]["sha256"]) == (True, None, sha256_of(first["wheel"]["path"]))
    assert first["checks"] == [{"check": "hello:device", "result": "skipped", "detail": "no NPU"}]
    assert ws.json("hello") == first


def test_json_describes_a_failure(ws):
    ws.recipe("steps: [{name: a, run: 'echo No space left on device; exit 1'}]")
    failed = ws.json("hello", status=1)["failed"]
    assert (failed["step"], failed["diagnoses"][0]["id"], os.path.isfile(failed["log"])) == (
        "hello:a",
        "disk-full",
        True,
    )
    refused = ws.json("hello", "jobs=x", status=2)
    assert (refused["ok"], "cannot be 'x'" in refused["failed"]["problem"]) == (False, True)


def test_a_required_check_that_is_skipped_fails_every_run(ws):
    ws.recipe(CHECKED)
    assert "hello:device, which was skipped: no NPU" in ws.run("hello", "require_checks=device", status=1).output
    assert ws.json("hello", status=1)["failed"]["step"] == "hello:device"
    assert "Did you mean 'device'" in ws.run("hello", "require_checks=devise", status=2).output


def test_each_build_of_a_list_names_its_own_product(ws):
    ws.recipe(CHECKED)
    builds = ws.json("hello", "branch=one,two")["builds"]
    assert [(each["settings"], Path(each["wheel"]["path"]).read_text()) for each in builds] == [
        ({"branch": "one"}, "one\n"),
        ({"branch": "two"}, "two\n"),
    ]
    assert [(each["name"], each["up_to_date"]) for each in ws.json("status", "hello")["builds"]] == [
        ("one", True),
        ("two", True),
    ]
    assert ws.json("status", "hello", "branch=two,three")["up_to_date"] is False


def test_every_build_of_a_list_is_checked_before_the_first(demo):
    refused = demo.run("python={}.{},3.7".format(*sys.version_info), status=2).output
    assert ("python=3.7: " in refused, list(demo.root.glob("work/variants/*/logs"))) == (True, [])


def test_the_job_of_the_how_to_runs_from_committed_files(demo, upstream, tmp_path):
    page = (CHECKOUT / "docs/how-to/ci.md").read_text(encoding="utf-8")
    locking, job = (
        block.replace("v2.9.0-26.0.0", "v2.12.0-26.1.0") for block in re.findall(r"```sh\n(.*?)```", page, re.S)[:2]
    )
    write(tmp_path / "bin/npubuild", f'#!/bin/sh\nexec {sys.executable} -m npubuild "$@"\n', 0o755)
    env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "CI_CACHE": str(demo.root / "cache")}
    inputs.git(demo.root, "init")
    subprocess.run(["bash", "-ec", locking], cwd=demo.root, env=env, check=True)
    runner = Workspace(tmp_path / "runner")
    for name in inputs.git(demo.root, "ls-files").split():
        shutil.copy(demo.root / name, runner.root)
    pinned = inputs.git(upstream / "pytorch", "rev-parse", "HEAD")
    inputs.commit_all(upstream / "pytorch", inputs.SUBMODULES["pytorch"])
    subprocess.run(["bash", "-ec", job], cwd=runner.root, env=env, check=True)
    builds = json.loads((runner.root / "result.json").read_text())["builds"]
    assert ([each["ok"] for each in builds], pinned[:7] in builds[0]["wheel"]["path"]) == ([True, True], True)
    assert [each["patches"] for each in builds] == [[], []]
    assert len(list(runner.root.glob("artifacts/*.whl"))) == 2
    assert (
        "would change" in runner.run("branch=v2.7.1-26.0.0,v2.12.0-26.1.0", "locked=true", "rpc=false", status=2).output
    )


def test_the_cache_loses_what_was_used_longest_ago(ws):
    ws.recipe("steps: [{name: a, run: ':'}]")
    entries = [write(ws.root / f"cache/downloads/{digit * 64}/file", b"x" * 600_000).parent for digit in "123"]
    for age, entry in zip((10, 30, 20), entries, strict=True):
        write(entry.with_name(f".{entry.name}.lock"), "")
        os.utime(entry, (entry.stat().st_mtime - age,) * 2)
    shown = ws.run("cache", "--prune", "--dry-run", "cache_limit=1M").output
    assert [entry.name in shown and entry.exists() for entry in entries] == [False, True, True]
    ws.run("hello", "cache_limit=1.5M")
    assert [entry.exists() for entry in entries] == [True, False, True]


def test_only_old_logs_go_with_old_products_that_are_no_release(ws):
    for number in range(14):
        product = deliver(write(ws.root / "a.whl", str(number)), ws.root / "dist")
        settings = {"local_version": "acme.1" if number == 0 else ""}
        save_manifest(product, Manifest(sha256=sha256_of(product), settings=settings, local_edits={"a.py": "1"}))
        os.utime(product, (number, number))
    opening = json.dumps({"event": "run", "time": 0, "format": 1, "waits_for": {}})
    for number in range(102):
        os.utime(write(ws.root / f"logs/{number}/events.jsonl", opening), (number, number))
    mine = write(ws.root / "logs/0/notes.txt", "")
    ws.recipe("steps: [{name: a, run: ':'}]")
    ws.run("hello")
    assert sorted(int(path.read_text()) for path in ws.root.glob("dist/earlier/*/a.whl")) == [0, *range(3, 13)]
    assert (len(ws.runs()), mine.exists(), (ws.root / "logs/1").exists()) == (100, True, False)


def test_the_sbom_has_each_url_without_credentials(ws, tmp_path):
    for name in ("top", "top/inner"):
        inputs.commit_all(write(tmp_path / name / "file", "").parent, {})
    inputs.git(tmp_path / "top", "remote", "add", "origin", "https://me:secret@example.invalid/top.git")
    inputs.git(tmp_path / "top/inner", "remote", "add", "origin", "git@example.invalid:a/inner.git")
    steps = f"steps: [{{name: copy, snapshot: {{of: {tmp_path}/top, into: t}}}}, {{name: a, run: touch a}}]"
    ws.recipe("product: '{{ work }}/a'\n" + steps)
    ws.run("hello")
    components = json.loads((ws.root / "work/hello/a.cdx.json").read_text())["components"]
    urls = sorted(each["externalReferences"][0]["url"] for each in components)
    assert urls == ["https://example.invalid/top.git", "ssh://example.invalid/a/inner.git"]


def test_the_sbom_has_the_libraries_that_auditwheel_has_put_in(tmp_path):
    wheel = inputs.pack_wheel(tmp_path, "a", "1", {"a.libs/libz-1234.so.1": b""})
    write_sbom(wheel, Manifest(sha256=sha256_of(wheel), local_edits={}, npubuild="1"), [], {})
    (library,) = json.loads(wheel.with_name(f"{wheel.name}.cdx.json").read_text())["components"]
    assert (library["name"], library["description"]) == ("libz-1234.so.1", "bundled library")
