"""Real pip, with an index on loopback."""

import hashlib
import os
import shutil
import sys
from importlib.metadata import metadata
from pathlib import Path

import pytest
from harness import write
from packaging.specifiers import SpecifierSet
from servers import free_port, index_of, serving, socks_proxy

from npubuild.bundle.archive import npubuild_members
from npubuild.demo.inputs import pack_wheel
from npubuild.host.pip import use_index
from npubuild.host.pythons import probe_python

ONLY_THIS_INDEX = {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": "", "no_proxy": "", "NO_PROXY": ""}


@pytest.fixture
def wheels(ws, tmp_path):
    version, python = "{}.{}".format(*sys.version_info), os.path.realpath(sys.executable)
    ws.recipe(f"steps: [{{name: get, pip: {{python: {python}, version: {version}, requirements: helper, into: .}}}}]")
    return pack_wheel(tmp_path / "wheels", "helper", "1.0", {"helper.py": b"first"}).parent


def test_a_wheel_that_has_changed_on_the_index_stops_the_build_until_it_is_accepted(ws, wheels):
    ws.run("hello", f"pip_index={wheels}")
    pack_wheel(wheels, "helper", "1.0", {"helper.py": b"second"})
    shutil.rmtree(ws.root / "cache")
    output = ws.run("hello", status=1).output
    assert "the index's helper-1.0-py3-none-any.whl has the sha256" in output
    assert "npubuild update hello:get" in output
    assert "mirror" not in output
    ws.run("update", "hello:get")
    assert b"second" in next(ws.root.glob("work/hello/wheels/*")).read_bytes()


def test_new_content_under_the_same_name_reaches_the_venv(demo, tmp_path):
    index = shutil.copytree(demo.settings["pip_index"], tmp_path / "index")
    demo.configure(pip_index=index, extra_python_packages="helper")
    site = "work/python/venv/lib/*/site-packages"
    for content in (b"first", b"second"):
        pack_wheel(index, "helper", "1.0", {"helper.py": content})
        demo.run("update", "python:wheels")
        demo.run("python")
        assert next(demo.root.glob(f"{site}/helper.py")).read_bytes() == content
    pack_wheel(index, "torch", "2.7.1+cpu", {"torch/version.py": b"# second"})
    demo.run("update", "python:wheels")
    demo.run("python")
    assert next(demo.root.glob(f"{site}/torch/version.py")).read_bytes() == b"# second"


def test_an_index_that_answers_without_the_package_is_not_blamed(ws, wheels):
    next(wheels.iterdir()).unlink()
    output = ws.run("hello", f"pip_index={wheels}", status=1).output
    assert "The index has no wheel of helper for Python" in output
    assert "mirror" not in output


def test_a_mirror_is_advised_for_an_index_that_does_not_answer(ws, wheels):
    silent = f"pip_index=http://127.0.0.1:{free_port()}/simple"
    env = ONLY_THIS_INDEX | {"PIP_RETRIES": "1", "no_proxy": "*"}
    assert "Name a mirror" in ws.run("hello", silent, env=env, status=1).output


def python_too_old_for_pip():
    accepted = SpecifierSet(metadata("pip")["Requires-Python"])
    candidates = [
        *map(shutil.which, ("python3.8", "python3.9")),
        *Path.home().glob(".pyenv/versions/3.[89].*/bin/python"),
    ]
    pythons = (probe_python(str(path)) for path in candidates if path)
    return next((python for python in pythons if python and python.version not in accepted), None)


def test_a_python_that_is_too_old_for_npubuilds_pip_uses_its_own(ws, wheels):
    old = python_too_old_for_pip()
    if not old:
        pytest.skip("needs a Python that this pip does not run on")
    get = f"{{name: get, pip: {{python: {old.path}, version: {old.version}, requirements: helper, into: .}}}}"
    script = f"[python/make_venv.py, {old.path}, '{{{{ hello.wheel_files }}}}']"
    ws.recipe(f"steps: [{get}, {{name: venv, folder: venv, script: {script}, publishes: [torch, contents]}}]")
    ws.run("hello", f"pip_index={wheels}")
    assert (ws.root / f"work/hello/venv/lib/python{old.version}/site-packages/helper.py").exists()


def test_deleting_the_lock_drops_its_pins(ws, wheels):
    ws.run("hello", f"pip_index={wheels}")
    pack_wheel(wheels, "helper", "2.0", {})
    (ws.root / "npubuild.lock").unlink()
    assert "npubuild.lock was deleted" in ws.run("status", "hello").output
    ws.run("hello")
    assert ws.lock["pins"]["hello:get"]["wheels"]["helper"]["file"].startswith("helper-2.0")
    assert ws.run("hello").ran == []


def test_fetching_works_through_a_plain_http_index_behind_a_socks_proxy(ws, wheels):
    """pip trusts loopback by itself, so the index has a name, which only the test's proxy is given."""
    file = next(wheels.iterdir())
    with serving(index_of(wheels)) as base, socks_proxy() as (proxy, ports):
        index, env = base.replace("127.0.0.1", "index.invalid"), ONLY_THIS_INDEX | {"all_proxy": proxy}
        untrusted = ws.run("hello", env=env | {"PIP_INDEX_URL": index}, status=1)
        assert untrusted.end_of("hello:get")["diagnoses"][0]["id"] == "pip-untrusted-host"
        assert "mirror" not in untrusted.output
        ws.run("hello", f"pip_index={index}", env=env)
        by_pip = len(ports)
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        ws.recipe(f"steps: [{{name: a, download: {{urls: '{index}/{file.name}', sha256: {sha256}}}}}]", "other")
        ws.run("other", env=env)
    assert len(ports) > by_pip > 0


def test_only_a_plain_http_index_is_named_as_trusted():
    env = {}
    options = use_index(env, "http://me:p@ss@mirror:8080/simple", ["https://secure/cpu"])
    assert options == ["--extra-index-url=https://secure/cpu", "--trusted-host=mirror:8080"]
    assert env == {"PIP_INDEX_URL": "http://me:p@ss@mirror:8080/simple"}


def test_a_bundle_gets_npubuilds_own_requirements_from_a_plain_http_index(wheels, tmp_path, monkeypatch):
    write(tmp_path / "checkout/requirements.txt", "helper\n")
    (tmp_path / "checkout/src").mkdir()
    with serving(index_of(wheels)) as base, socks_proxy() as (proxy, _):
        for name, value in (ONLY_THIS_INDEX | {"all_proxy": proxy}).items():
            monkeypatch.setenv(name, value)
        index = base.replace("127.0.0.1", "index.invalid")
        files = npubuild_members(tmp_path / "checkout", tmp_path / "got", "aarch64", "3.11", index)
    assert any(name.startswith("npubuild/wheels/helper-") for name in files)
