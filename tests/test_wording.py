"""The console in Chinese, and hints that can be pasted."""

import json
import re
import sys

import messages
import polib
import pytest

from npubuild import wording
from npubuild.report import text

CATALOGUE = polib.pofile(str(messages.CATALOGUE))
CHINESE = {"LANG": "zh_CN.UTF-8"}


def test_no_message_lacks_its_translation_and_no_translation_its_message():
    translated = {entry.msgid for entry in CATALOGUE.translated_entries()}
    found = messages.all_messages()
    assert [message for message in found if message not in translated] == []
    assert translated - set(found) == set()


def test_each_translation_is_found_from_the_finished_message_with_its_gaps_filled():
    def filled(template):
        return re.sub(r"\{(\d)\}", r"<gap\1>", template)

    for entry in CATALOGUE:
        assert sorted(re.findall(r"\{\d\}", entry.msgstr)) == re.findall(r"\{\d\}", entry.msgid), entry.msgid
        if entry.msgstr != entry.msgid:
            assert wording.translated(filled(entry.msgid)) == filled(entry.msgstr)


def test_a_place_a_nested_message_and_the_users_own_words():
    assert wording.translated("error: a.yaml:3: unknown setting 'done'") == "错误：a.yaml:3: 未知的设置 'done'"


@pytest.mark.parametrize("words", [["help"], ["help", "build_torch_npu"], ["doctor"], ["list"], ["status"], ["nosuch"]])
def test_no_english_sentence_is_left_in_a_chinese_locale(reference, words):
    output = reference.run(*words, env=CHINESE, status=None).output
    assert re.search("[\u4e00-\u9fff]", output)
    assert re.findall(r".*\b(?:the|is|not|with|and)\s.*", output) == []


def test_the_setting_gives_a_chinese_console_while_logs_and_json_stay_english(ws):
    ws.recipe("steps: [{name: a, run: 'echo No space left on device; exit 1'}]")
    result = ws.run("hello", "language=zh", status=1)
    assert "磁盘空间已满" in result.output
    assert "从这里继续" in result.output
    assert "将执行" in ws.run("status", "hello").output
    stored = [path.read_text() for path in ws.runs()[0].glob("*") if path.suffix in (".log", ".jsonl")]
    for english in (*stored, ws.run("status", "hello", "--json").output, ws.run("explain", "--json").output):
        assert not re.search(r"[\u4e00-\u9fff]|\\u[4-9]", english)
    assert json.loads(ws.run("explain", "--json").output)["diagnoses"][0]["cause"] == "The disk is full."


def test_a_recipes_own_setting_named_language_still_works(ws):
    ws.recipe("settings: {language: {help: Which.}}\nsteps: [{name: a, run: 'echo is {{ settings.language }}'}]")
    ws.run("hello", "language=c++")
    assert "\nis c++\n" in ws.log("hello:a")


def test_a_table_lines_up_and_wraps_by_the_width_of_chinese_characters(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    lines = text.table([("完成", "字" * 40), ("ab", "x")]).splitlines()
    assert (lines[-1], max(map(text.width, lines))) == ("ab    x", 38)


def test_a_hint_begins_as_the_command_was_typed(ws, tmp_path):
    assert "`./run npubuild list`" in ws.run("logs", env={"_NPUBUILD_LAUNCHER": "./run"}, status=2).output
    elsewhere = ws.run("logs", f"workspace={tmp_path}", env={"PATH": "/nowhere"}, status=2).output
    assert f"`{sys.executable} -m npubuild workspace={tmp_path} list`" in elsewhere
    fix = ws.run("explain", "-", input=b"bzip2: command not found", env={"_NPUBUILD_LAUNCHER": "./run"}).output
    assert "  ./run npubuild system packages=install" in fix
