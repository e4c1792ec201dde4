"""A marker in every place where a credential can be given, and then a search of every file and all output."""

import base64
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import Workspace, write
from servers import index_of, serving

from npubuild.core.redact import is_harmless

MARKER = "s3cr3t"
LEAKING = """
settings: {deploy_token: {help: A token.}, source_url: {help: Where from.}}
steps:
  - name: leak
    env: {OWN_PASSWORD: s3cr3t-in-a-recipe, FROM_A_SETTING: "{{ settings.deploy_token }}"}
    run: |
      env; echo "$GITHUB_PAT and $OBS_SK and ${https_proxy%@*}" {{ settings.source_url }}
      echo "note=$OBS_SK" >> "$STEP_OUTPUT"; echo "error: $GITHUB_PAT"; exit 3
"""


def texts_in(path):
    yield str(path), path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from ((f"{path}/{name}", archive.read(name)) for name in archive.namelist())
    elif path.suffix == ".gz":
        with tarfile.open(path) as tar:
            yield from ((f"{path}/{each.name}", tar.extractfile(each).read()) for each in tar if each.isfile())


def leaks_in(folder, but_for):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink() and path not in but_for)
    return [name for path in files for name, content in texts_in(path) if MARKER.encode() in content]


def git_over_http(request, repositories):
    """git's own server program, behind a password."""
    if request.headers.get("Authorization") != f"Basic {base64.b64encode(b'oauth2:s3cr3t-git').decode()}":
        return request.send(401, WWW_Authenticate="Basic")
    path, _, query = request.path.removeprefix("/git").partition("?")
    env = {"GIT_PROJECT_ROOT": str(repositories), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path, "QUERY_STRING": query}
    env |= {"REQUEST_METHOD": request.command, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
    env |= {"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
    sent = request.rfile.read(int(request.headers.get("Content-Length", 0)))
    reply = subprocess.run([shutil.which("git"), "http-backend"], env=env, input=sent, capture_output=True).stdout
    head, _, body = reply.partition(b"\r\n\r\n")
    kind = re.search(rb"Content-Type: (\S+)", head)
    return request.send(200, body, Content_Type=kind[1].decode()) if kind else request.send(404)


def test_no_marker_reaches_a_file_or_the_output(demo):
    settings = dict(demo.settings)
    shutil.rmtree(demo.root / "cache/git")
    shutil.rmtree(demo.root / "cache/wheels")
    shutil.rmtree(demo.root / "cache/downloads")

    def respond(request):
        if request.path.startswith("/git"):
            return git_over_http(request, Path(settings["repo"]).parent)
        if request.path.startswith("/cmake.tar.gz"):
            return request.send(200, Path(settings["cmake_url"]).read_bytes())
        return index_of(Path(settings["pip_index"]))(request) if "missing" not in request.path else request.send(403)

    with serving(respond) as base:

        def url(user, path):
            return base.replace("://", f"://{user}@") + path

        recipe = demo.recipe(LEAKING)
        demo.configure(cmake_url=f"{base}/cmake.tar.gz?sig=s3cr3t-sig&se=1", deploy_token="s3cr3t-setting")
        variables = "env=hello:GITHUB_PAT=s3cr3t-pat,hello:OBS_SK=s3cr3t/sk+,install:PIN=s3cr3t,install:CXXFLAGS=-O1"
        words = [
            variables,
            f"repo={url('oauth2:s3cr3t-git', '/git/pytorch')}",
            f"pip_index={url('me:s3cr3t-pip', '/simple')}",
            f"mirrors={url('me:s3cr3t%2Fmirror', '/missing')}",
            f"git_mirrors=https://none.invalid={url('s3cr3t-token-as-the-user', '/git')}",
            f"source_url={base}/a?X-Amz-Signature=s3cr3t-amz",
        ]
        env = {
            "https_proxy": "http://me:s3cr3t#pro/xy@127.0.0.1:1",
            "NPUBUILD_TORCH_INDEX": url("me:s3cr3t-torch", "/cpu"),
            "PIP_OWN_SETTING": "s3cr3t-passed-on",
            "PIP_CONFIG_FILE": "/dev/null",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "own.header",
            "GIT_CONFIG_VALUE_0": "Authorization: Bearer s3cr3t-header",
        }
        missing_wheel = f"extra_python_packages=helper @ {url('me:s3cr3t-wheel', '/missing-1-py3-none-any.whl')}"
        remote_cache = f"ccache_remote={url('me:s3cr3t-store', '/missing')}"
        calls = [
            (1, ["clone:fetch", *words, f"repo={url('oauth2:s3cr3t-wrong', '/git/pytorch')}"]),
            (1, ["cmake:download", *words, f"cmake_url={base}/missing?sig=s3cr3t-other"]),
            (1, ["python:wheels", *words, missing_wheel]),
            (0, ["build_torch_npu", *words, "extra_python_packages=", remote_cache]),
            (1, ["hello", "-v", "2", *words]),
            *((0, [command, *words]) for command in ("support", "status", "list", "explain", "logs", "report")),
            (0, ["help", "settings", *words]),
            (0, ["doctor", "clone", "--network", "--json", *words]),
        ]
        for status, call in calls:
            assert MARKER not in demo.run(*call, env=env, status=status).output, call[0]
            assert leaks_in(demo.root, [recipe, demo.root / "npubuild.yaml"]) == [], call[0]
    hidden = ("hello:GITHUB_PAT", "hello:OBS_SK", "install:PIN")
    assert demo.lock["settings"]["env"] == {"install:CXXFLAGS": "-O1", **dict.fromkeys(hidden, "***")}


def test_a_harmless_variable_is_stored_as_it_is(ws, tmp_path):
    recipe = "steps: [{name: a, patch: {tree: .}}, {name: b, run: 'echo mode is $MODE'}]"
    ws.recipe(recipe)
    assert "give env=MODE each time" in ws.run("hello", "env=MODE=thorough").output
    assert ("\nmode is ***\n" in ws.log("hello:b"), ws.lock["settings"]["env"]) == (True, {"MODE": "***"})
    assert ws.run("hello", "env=MODE=thorough", "harmless_env=MODE").ran == []
    assert ws.lock["settings"]["env"] == {"MODE": "thorough"}

    other = Workspace(tmp_path / "other")
    other.recipe(recipe.replace("echo mode is $MODE", "test $MODE = thorough"))
    lock = write(other.root / "npubuild.lock", (ws.root / "npubuild.lock").read_text())
    other.run("hello", "locked=true")
    other.run("hello")
    assert "MODE: thorough" in lock.read_text()


def test_a_build_never_goes_on_in_silence_without_a_variable_that_was_not_stored(ws, tmp_path):
    recipe = "steps: [{name: a, patch: {tree: .}}, {name: b, run: 'echo mode is ${MODE-unset}'}]"
    ws.recipe(recipe)
    ws.run("hello")
    assert "env.MODE: none -> ***" in ws.run("hello", "env=MODE=thorough", "locked=true", status=2).output
    ws.run("hello", "env=MODE=thorough")
    other = Workspace(tmp_path / "other")
    other.recipe(recipe)
    shutil.copy(ws.root / "npubuild.lock", other.root)
    for each, words in [(ws, []), (ws, ["env=MODE=***"]), (other, [])]:
        assert "this build had the variable MODE" in each.run("hello", *words, status=2).output
    other.run("hello", "env=MODE=thorough", "locked=true")
    ws.run("hello", "env=")
    assert "\nmode is unset\n" in ws.log("hello:b")
    ws.run("hello", "env=MY_TOKEN=abcdefgh")
    ws.run("hello")


def test_a_url_with_a_query_that_the_first_release_has_stored_stays(ws, first_release):
    ws.recipe("settings: {url: {help: Where.}}\nsteps: [{name: a, patch: {tree: .}}]")
    url = "https://none.invalid/get?file=a.tar"
    ws.run("hello", f"url={url}", env={"PYTHONPATH": str(first_release / "src")})
    for words in (["locked=true"], [], []):
        ws.run("hello", *words)
    assert ws.lock["settings"]["url"] == url


def test_a_value_that_is_one_of_npubuilds_own_words_changes_nothing_but_what_is_shown(ws):
    ws.recipe("settings: {word: {help: A word.}}\nsteps: [{name: a, patch: {tree: .}}]")
    ws.run("hello", "env=A=succeeded,B=release", "word=release")
    assert (ws.lock["settings"]["word"], ws.lock["settings"]["build_type"]) == ("release", "release")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        *[(name, "-O2 -g", True) for name in ("CXXFLAGS", "gcc:CFLAGS_FOR_TARGET", "LDFLAGS", "CMAKE_ARGS")],
        ("ANYTHING", "1", True),
        ("ANYTHING", "123456", False),
        *[(name, "abc", False) for name in ("GITHUB_PAT", "OBS_SK", "X", "CMAKE_API_KEY")],
        ("CMAKE_ARGS", "-DURL=https://host/a?sig=abc", False),
    ],
)
def test_what_is_known_to_be_harmless(name, value, expected):
    assert is_harmless(name, value) == expected


@pytest.mark.parametrize(
    "variable",
    [
        "CMAKE_ARGS=-DAPI_TOKEN=s3cr3t-value",
        "CMAKE_ARGS=-DCMAKE_BUILD_TYPE=Release -DLICENCE:STRING=s3cr3t-value",
        "CXXFLAGS=-O2 --api-key s3cr3t-value",
        "PASSWORD=a\\s3cr3t\\'b",
    ],
)
def test_a_secret_inside_a_value_or_with_escapes_reaches_no_file(ws, variable):
    name = variable.partition("=")[0]
    script = f"import json, os\nvalue = os.environ['{name}']\nprint(value, json.dumps(value))\n"
    write(ws.root / "recipes/leak.py", f"{script}raise ValueError(value.split())\n")
    ws.recipe("steps: [{name: a, patch: {tree: .}}, {name: b, script: leak.py}]")
    output = ws.run("hello", f"env={variable}", status=1).output + ws.run("support", f"env={variable}").output
    assert "ValueError" in ws.log("hello:b")
    assert (MARKER in output, leaks_in(ws.root, [])) == (False, [])
