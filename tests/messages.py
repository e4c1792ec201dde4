"""Finds every message that a person can read at the console, as gettext knows it: one line, with {0} for each gap."""

import ast
import re

from harness import CHECKOUT

from npubuild.kinds import all_kinds
from npubuild.recipe.load import load_recipes
from npubuild.report.console import WORDS

CATALOGUE = CHECKOUT / "src/npubuild/locale/zh_CN/LC_MESSAGES/npubuild.po"
_STATES = ["ok", "warning", "problem", "fix:", "off", "to do", "error", "waits", "stale", "would run", "may run"]
_STATES += ["supported", "unknown", "none", "accessible", "verdict", "remembered", "environment"]
# Any text that these are given is a message, even if it is one word.
_ALWAYS = {"Finding", "begin_stage", "worded", "unknown", "say", "Problem"}
# What these are given goes to a log, a file or another program.
_NEVER = {
    *("print", "NeedsScript", "TypeError", "ValueError", "write_script", "write_text", "show"),
    *("compile", "match", "fullmatch", "search", "findall", "sub", "split", "startswith", "endswith", "partition"),
    *("rpartition", "removeprefix", "removesuffix", "write_atomically", "exit"),
}
_FILES_WITH_NO_MESSAGES = (
    *("first_error.py", "smi_table.py", "verify.py", "supervisor.py", "upstream_tools.py", "write_env.py", "html.py"),
    *("testing.py", "pch.py", "wording.py", "sitecustomize.py"),
)
_PROSE = re.compile(
    r"(?<![\w/.$=-])[A-Za-z][a-z']*,? (?:\{\d\} )?[A-Za-z][A-Za-z']*|\},? [a-z]{3,}|^[A-Za-z-]{3,}:? +'?\{"
)


def _text_of(node):
    if isinstance(node, ast.Constant):
        return node.value
    return "".join(part.value if isinstance(part, ast.Constant) else "\0" for part in node.values)


def _lines(text):
    for line in filter(None, map(str.strip, text.split("\n"))):
        first, *others = line.split("\0")
        yield first + "".join(f"{{{number}}}{piece}" for number, piece in enumerate(others))


def _name_called(call):
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_text(node):
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _messages_in(node, always=False):
    if isinstance(node, ast.Expr) and _is_text(node.value):  # a docstring
        return
    if _is_text(node):
        is_code = re.search(r"^(print\(|int main|# |; export)", _text_of(node))
        is_code = is_code or _text_of(node).count("\n") > 2 or re.search(r'"\$|\$\{|import \w+[;,]', _text_of(node))
        for line in _lines(_text_of(node)):
            if not is_code and (_PROSE.search(line) or (always and re.search("[a-z]{2}", line))):
                yield line
    name = _name_called(node) if isinstance(node, ast.Call) else ""
    if name == "add_argument" or (isinstance(node, ast.keyword) and node.arg == "where"):
        return
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.JoinedStr) and _is_text(child)) and not (name in _NEVER and _is_text(child)):
            yield from _messages_in(child, name in _ALWAYS or (always and isinstance(node, ast.keyword | ast.IfExp)))


def all_messages():
    found = [*WORDS.values(), *_STATES]
    for path in sorted([*CHECKOUT.glob("src/npubuild/**/*.py"), *CHECKOUT.glob("recipes/**/*.py")]):
        if "miniatures" not in path.parts and path.name not in _FILES_WITH_NO_MESSAGES:
            found += _messages_in(ast.parse(path.read_bytes()))
    for recipe in load_recipes([CHECKOUT / "recipes"], all_kinds()).values():
        texts = [recipe.doc, *(step.doc for step in recipe.steps), *(setting.help for setting in recipe.settings)]
        texts += _prose_in([recipe.summary, recipe.checks.get("required", [])])
        for text in texts:
            found += _lines(re.sub(r"\{\{.*?\}\}", "\0", text))
    return list(dict.fromkeys(found))


def _prose_in(template):
    if isinstance(template, str):
        return [template]
    if isinstance(template, dict):
        template = [value for key, value in template.items() if key != "when"]
    return [text for item in template for text in _prose_in(item)]
