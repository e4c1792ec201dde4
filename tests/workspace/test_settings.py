import pytest
from harness import members, write

SHOWS = """
settings:
  word: {help: A word., default: default}
  words: {help: Words., type: list, default: [a, b]}
steps:
  - {name: show, run: 'echo "<{{ settings.word }}|" {{ settings.words }} "|$EXTRA>"'}
"""


@pytest.fixture
def shown(ws):
    ws.recipe(SHOWS)

    def run(*words, **options):
        ws.run("hello", *words, **options)
        return ws.log("hello:show").splitlines()[-2]

    return run


def test_the_first_layer_with_a_value_wins(ws, shown):
    assert shown() == "<default| a b |>"
    write(ws.root / "npubuild.yaml", "recipes: ./recipes\nword: 3.10\n")
    assert shown() == "<3.10| a b |>"
    assert shown("word=given", "words=none", env={"NPUBUILD_WORD": "variable"}) == "<given| |>"
    assert shown(env={"NPUBUILD_WORD": "variable"}) == "<variable| |>"
    assert "settings (remembered): word=given words=none" in ws.run("hello").output
    assert shown() == "<given| |>"
    assert shown("word=", "words=") == shown() == "<3.10| a b |>"


def test_env_takes_a_list_for_one_recipe(ws, shown):
    ws.run("hello", "harmless_env=EXTRA")
    assert shown("env=EXTRA=-Wl,-z,now,OTHER=1").endswith("|-Wl,-z,now>")
    assert shown("env=hello:EXTRA=mine,EXTRA=all").endswith("|mine>")
    assert shown("env=gcc:EXTRA=not mine").endswith("|>")


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("brnach=x", "the argument brnach=: unknown setting 'brnach'\nDid you mean 'branch'?"),
        ("jobs=0", "from 1 to"),
        ("gcc=sytem", "Did you mean 'system'?"),
        ("rpc=maybe", "true or false"),
        ("branch=--upload-pack=x", "'branch' cannot be"),
        ("env=novalue", "NAME=value"),
        ("--jsn", "unknown option"),
        ("helo", "Did you mean 'hello'?"),
    ],
)
def test_a_bad_argument_is_not_remembered(ws, shown, word, message):
    assert message in ws.run("hello", "word=x", word, status=2).output
    assert shown() == "<default| a b |>"


def test_a_bad_file_or_variable_is_named(ws):
    assert "the variable NPUBUILD_JOSB" in ws.run("list", env={"NPUBUILD_JOSB": "1"}, status=2).output
    write(ws.root / "npubuild.yaml", "jobs: 2\npyhton: 3.12\n")
    assert "npubuild.yaml:2: unknown setting 'pyhton'" in ws.run("list", status=2).output


def test_credentials_reach_only_the_step(ws):
    ws.recipe("steps: [{name: leak, run: 'test $API_TOKEN = hunter2-token; env; echo ${https_proxy%@*}; exit 3'}]")
    words = ["env=API_TOKEN=hunter2-token", "pip_index=https://me:hunter2-index@127.0.0.1/simple", "locked=false"]
    env = {"https_proxy": "http://me:hunter2#pro/xy@127.0.0.1", "http_proxy": "me:hunter2-bare@127.0.0.1"}
    result = ws.run("hello", *words, env=env, status=1)
    assert result.end_of("hello:leak")["status"] == 3
    ws.run("support", env=env)
    packed = members(next(ws.root.glob("logs/support-*.zip")))
    assert {"box.json", "settings.json", "diagnosis.json", "hello.leak.log"} <= packed.keys()
    stored = {
        path: path.read_bytes() for path in ws.root.glob("[lw]*/**/*") if path.is_file() and not path.is_symlink()
    }
    assert [
        name for name, content in {**stored, **packed}.items() if b"hunter2" in content and ".zip" not in str(name)
    ] == []
    assert "hunter2" not in result.output
    assert "credentials are not remembered" in result.output
