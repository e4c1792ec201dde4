import pytest

from npubuild.commands.arguments import parse
from npubuild.core import Problem


@pytest.mark.parametrize(
    ("line", "command", "names", "options"),
    [
        ("clean --all", "clean", [], {"all": True}),
        ("clean --all=no gcc", "clean", ["gcc"], {"all": False}),
        ("clean --all=yes", "clean", [], {"all": True}),
        ("bundle --arch aarch64 all.tar", "bundle", ["all.tar"], {"arch": "aarch64"}),
        ("bundle all.tar --arch=aarch64", "bundle", ["all.tar"], {"arch": "aarch64"}),
        ("--json explain -", "explain", ["-"], {"json": True}),
        ("-n 2 gcc jobs=4 -av2 cmake", "run", ["gcc", "cmake"], {"process": "2", "verbosity": "2"}),
        ("clean --help", "help", ["clean"], {}),
        ("gcc -h", "help", ["gcc"], {}),
    ],
)
def test_words_may_come_in_any_order(line, command, names, options):
    call = parse(line.split(), "npubuild")
    assert (call.command, call.names) == (command, names)
    assert {name: getattr(call.options, name) for name in options} == options


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clean --all=perhaps", "true or false"),
        ("clean --discard", "Did you mean '--discard-edits'?"),
        ("bundle --arch", "expected one argument"),
        ("status --yaml", "unknown option"),
    ],
)
def test_a_bad_option_is_named(line, message):
    with pytest.raises(Problem) as caught:
        parse(line.split(), "npubuild")
    assert message in str(caught.value)
