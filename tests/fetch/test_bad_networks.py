"""A source that refuses or trickles is left for the next one."""

import hashlib
import os
import random
import sys

import pytest
from harness import write
from servers import free_port, git_server, index_of, serving, trickle

from npubuild.core import Problem
from npubuild.demo.inputs import BRANCH, SUBMODULES, commit_all, git, pack_wheel
from npubuild.fetch import commits, downloads, indexes, pace
from npubuild.host.pip import download_command

CONTENT = random.Random(3).randbytes(700_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(pace, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(commits, "_PAUSE_SECONDS", 0)
    monkeypatch.setitem(commits._TRICKLE, "GIT_HTTP_LOW_SPEED_TIME", "1")


def test_a_download_leaves_a_source_that_trickles(tmp_path, capsys):
    def respond(request):
        return trickle(request, len(CONTENT)) if request.path == "/slow" else request.send(200, CONTENT)

    with serving(respond) as base:
        downloads.fetch([f"{base}/slow", f"{base}/fast"], SHA256, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT
    assert "is slow, so the next source is tried" in capsys.readouterr().out


def test_a_download_comes_back_to_a_slow_source_if_no_other_one_works(tmp_path):
    asked = []

    def respond(request):
        asked.append(request.path)
        return trickle(request, 30) if request.path == "/slow" else request.send(404)

    with serving(respond) as base:
        downloads.fetch([f"{base}/slow", f"{base}/gone"], hashlib.sha256(bytes(30)).hexdigest(), tmp_path / "file")
    assert asked == ["/slow", "/gone", "/slow"]


def pip_download(folder, *urls):
    command = [*download_command(sys.executable, os.uname().machine, ""), "--no-cache-dir", "--dest=got", "helper"]
    env = {"PIP_CONFIG_FILE": os.devnull, "PATH": os.environ["PATH"]}
    return indexes.download_from_any(urls, command, folder, env)


def test_pip_leaves_an_index_that_is_dead_or_trickles_and_shows_progress(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pace, "PATIENCE_SECONDS", 3)
    wheel = pack_wheel(tmp_path / "wheels", "helper", "1.0", {"data": CONTENT})
    good = index_of(wheel.parent)

    def slow(request):
        return trickle(request, len(CONTENT)) if request.path.endswith(".whl") else good(request)

    with serving(slow) as slow_index, serving(good) as good_index:
        assert pip_download(tmp_path, f"http://127.0.0.1:{free_port()}", slow_index, good_index).succeeded
    assert (tmp_path / "got" / wheel.name).read_bytes() == wheel.read_bytes()
    told = capsys.readouterr().out
    assert f"{slow_index} is slow or does not answer, so {good_index} is tried" in told
    assert f'"total": {wheel.stat().st_size}, "unit": "B"' in told
    assert "Progress " not in told


def test_pip_asks_no_mirror_for_a_package_that_the_index_lacks(tmp_path):
    asked = []
    with serving(index_of(tmp_path)) as empty, serving(asked.append) as mirror:
        assert "No matching distribution" in pip_download(tmp_path, empty, mirror).output
    assert asked == []


@pytest.mark.parametrize(
    ("text", "variables", "expected"),
    [
        ("", {}, None),
        ("[global]\nindex-url = http://own/simple", {}, "http://own/simple"),
        ("[global]\nindex-url = http://own/simple", {"PIP_INDEX_URL": "http://variable"}, "http://variable"),
        ("[download]\nno-index = true", {}, ""),
    ],
)
def test_a_persons_own_index_is_recognised(tmp_path, text, variables, expected):
    env = {"PIP_CONFIG_FILE": str(write(tmp_path / "pip.conf", text)), "XDG_CONFIG_DIRS": str(tmp_path), **variables}
    if indexes.configured_index({"XDG_CONFIG_DIRS": str(tmp_path), "HOME": str(tmp_path)}) is not None:
        pytest.skip("this machine has an index in /etc/pip.conf")
    assert indexes.configured_index(env | {"HOME": str(tmp_path)}) == expected


@pytest.fixture
def repositories(miniatures):
    return os.path.dirname(miniatures["repo"])


def fetch_commit(cache, repositories, url, other_addresses=()):
    commit = git(f"{repositories}/dvm", "rev-parse", "HEAD")
    fetcher = commits.Fetcher(cache, {"PATH": os.environ["PATH"]}, lambda url, _: [url], other_addresses)
    assert fetcher.fetch(url, commit).commit("refs/heads/pin") == commit


def test_git_asks_again_after_too_many_requests(tmp_path, repositories):
    refusals = [429]
    with serving(lambda each: each.send(refusals.pop()) if refusals else git_server(repositories)(each)) as base:
        fetch_commit(tmp_path, repositories, f"{base}/dvm")
    assert refusals == []


@pytest.mark.parametrize("answer", [lambda request: request.send(403), lambda request: trickle(request, 10_000)])
def test_git_tries_the_other_addresses_of_a_commit(tmp_path, repositories, answer):
    with serving(answer) as bad, serving(git_server(repositories)) as good:
        fetch_commit(tmp_path, repositories, f"{bad}/dvm", [f"{bad}={good}"])


def test_another_address_never_says_what_a_branch_is(tmp_path, repositories):
    with serving(lambda request: request.send(403)) as bad:
        fetcher = commits.Fetcher(tmp_path, os.environ, lambda url, _: [url], [f"{bad}={repositories}"])
        with pytest.raises(Problem, match="could not find"):
            fetcher.look_up(f"{bad}/pytorch", BRANCH)


def test_a_step_is_tried_again_after_too_many_requests(ws):
    statuses = [429, 200]
    with serving(lambda request: request.send(statuses.pop(0), CONTENT)) as base:
        ws.recipe(f"steps: [{{name: fetch, download: {{urls: {base}/a, sha256: {SHA256}}}}}]")
        assert "trying again" in ws.run("hello").output


def test_the_build_goes_on_without_googletest_and_gives_the_same_lock(demo, upstream):
    write(upstream / "googletest/README", "A stand-in.\n")
    commit = commit_all(upstream / "googletest", {})
    commit_all(upstream / "pytorch", {**SUBMODULES["pytorch"], "third_party/googletest": ("googletest", "")})
    (upstream / "googletest").rename(upstream / "away")
    output = demo.run("build_torch_npu").output
    assert "third_party/googletest could not be fetched. The build does not need it" in output
    assert demo.lock["pins"]["clone:fetch"]["submodules"]["third_party/googletest"] == commit
    (upstream / "away").rename(upstream / "googletest")
    demo.run("forget", "clone:fetch")
    demo.run("clone", "locked=true")
    assert (demo.tree / "third_party/googletest/README").exists()
