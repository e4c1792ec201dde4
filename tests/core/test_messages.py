"""The console in Chinese, and hints that can be pasted."""

import gettext
import json
import re
import string
import sys

import pytest
from harness import write

from npubuild.core import msg, unknown
from npubuild.core.messages import Reader, map_texts, shown, with_messages, with_templates
from npubuild.report import text

CHINESE = {"LANG": "zh_CN.UTF-8"}


@pytest.fixture
def catalogue():
    pytest.importorskip("babel")
    from docs import catalogue

    return catalogue


def test_the_catalogue_translates_exactly_the_marked_templates(catalogue):
    translated = {entry.id for entry in catalogue.translations() if entry.id and entry.string}
    assert translated ^ set(catalogue.templates()) == set()


def test_each_translation_has_the_gaps_of_its_template(catalogue):
    def gaps(template):
        return {gap for _, gap, _, _ in string.Formatter().parse(template)} - {None}

    assert [each.id for each in catalogue.translations() if each.id and gaps(each.id) != gaps(each.string)] == []


def test_the_compiled_catalogue_is_current(catalogue):
    compiled = gettext.translation("npubuild", catalogue.PO_FILE.parents[2], ["zh_CN"])
    assert [each.id for each in catalogue.translations() if each.id and compiled.gettext(each.id) != each.string] == []


def test_a_nested_message_is_translated_after_a_trip_through_json(monkeypatch):
    monkeypatch.setattr(Reader, "language", "zh")
    error = msg("error: {0}", unknown(msg("setting"), "done", ["done2"], where="a.yaml:3"))
    arrived = with_messages(json.loads(json.dumps(with_templates({"text": error}))))
    assert arrived == {"text": "error: a.yaml:3: unknown setting 'done'\nDid you mean 'done2'?"}
    assert shown(arrived["text"]) == "错误：a.yaml:3: 未知的设置 'done'\n你是不是想用 'done2'？"


def test_a_masked_word_is_in_no_argument_either():
    masked = map_texts(msg("Log: {0}", msg("{0} changed", "hunter22")), lambda text: text.replace("hunter22", "***"))
    assert "hunter22" not in json.dumps(with_templates({"text": masked}))


@pytest.mark.parametrize("own", ["Check whether the ABI has changed", "done", "see `npubuild test` {program} {0}"])
def test_a_users_own_text_is_never_changed(ws, own):
    ws.recipe(f"doc: '{own}'\nsteps: [{{name: a, doc: '{own}', script: own.py}}]")
    write(ws.root / "recipes/own.py", f"from npubuild.api import step\nstep.warn({own!r})\n")
    env = CHINESE | {"_NPUBUILD_LAUNCHER": "./run"}
    assert ws.run("hello", env=env).output.count(f" {own}\n") == 2
    assert ws.run("help", "hello", env=env).output.count(f" {own}\n") == 2


def test_no_command_is_spliced_into_a_path(ws):
    output = ws.run("explain", "my npubuild test dir/log", env={"_NPUBUILD_LAUNCHER": "./run"}, status=2).output
    assert "error: my npubuild test dir/log: " in output


def test_a_whole_build_speaks_chinese(demo):
    output = demo.run(env=CHINESE).output
    assert re.findall(r".*\b(?:the|is|not|with|and)\s.*", output) == []


@pytest.mark.parametrize("words", [["help"], ["help", "build_torch_npu"], ["doctor"], ["list"], ["status"], ["nosuch"]])
def test_no_english_sentence_is_left_in_a_chinese_locale(reference, words):
    output = reference.run(*words, env=CHINESE, status=None).output
    assert re.search("[\u4e00-\u9fff]", output)
    assert re.findall(r".*\b(?:the|is|not|with|and)\s.*", output) == []


def test_the_language_setting_changes_only_the_console(ws):
    ws.recipe("steps: [{name: a, run: 'echo No space left on device; exit 1'}]")
    result = ws.run("hello", "language=zh", status=1)
    assert "磁盘空间已满" in result.output
    assert "要继续，请执行" in result.output
    assert "将执行" in ws.run("status", "hello").output
    stored = [path.read_text() for path in ws.runs()[0].glob("*") if path.suffix in (".log", ".jsonl")]
    for english in (*stored, ws.run("status", "hello", "--json").output, ws.run("explain", "--json").output):
        assert not re.search(r"[\u4e00-\u9fff]|\\u[4-9]", english)
    assert json.loads(ws.run("explain", "--json").output)["diagnoses"][0]["cause"] == "The disk is full."


def test_a_table_goes_by_the_width_of_chinese_characters(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    lines = text.table([("完成", "字" * 40), ("ab", "x")]).splitlines()
    assert (lines[-1], max(map(text.width, lines))) == ("ab    x", 38)


def test_a_hint_begins_as_the_command_was_typed(ws, tmp_path):
    assert "`./run npubuild list`" in ws.run("logs", env={"_NPUBUILD_LAUNCHER": "./run"}, status=2).output
    elsewhere = ws.run("logs", f"workspace={tmp_path}", env={"PATH": "/nowhere"}, status=2).output
    assert f"`{sys.executable} -m npubuild workspace={tmp_path} list`" in elsewhere
    fix = ws.run("explain", "-", input=b"bzip2: command not found", env={"_NPUBUILD_LAUNCHER": "./run"}).output
    assert "With npubuild: ./run npubuild system packages=install" in fix
