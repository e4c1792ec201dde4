"""Writes the pages that come from data. A test checks that they are current."""

from pathlib import Path

from npubuild.ascend.matrix import Matrix
from npubuild.commands.arguments import COMMANDS, command_named
from npubuild.commands.help import grouped_settings
from npubuild.demo.inputs import BRANCH, MINIATURES, read_branches
from npubuild.diagnose.rules import load_rules
from npubuild.kinds import all_kinds
from npubuild.recipe.load import load_recipes
from npubuild.recipe.settings import declared_by

DOCS = Path(__file__).parent
RECIPES = DOCS.parent / "recipes"
MARK = "<!-- docs/generate.py writes everything below this line. -->\n"


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(escaped(cell) for cell in line) + " |\n" for line in lines)


def escaped(cell):
    """Markdown would take <chip> for a tag, except between backticks."""
    parts = cell.replace("|", "\\|").split("`")
    return "`".join(part if number % 2 else part.replace("<", "&lt;") for number, part in enumerate(parts))


def commands():
    def section(name):
        command = command_named(name)
        usage = f"npubuild {name} {command.usage}".strip()
        rows = [
            (f"`{', '.join(each.spellings.split())} {each.value}".strip() + "`", each.help) for each in command.options
        ]
        options = f"\n{table(['Option', 'Meaning'], rows)}" if rows else ""
        return f"\n## {name}\n\n    {usage}\n\n{escaped(command.help)}\n{options}"

    return "".join(map(section, sorted(COMMANDS)))


def settings():
    def row(setting):
        default = "see recipes/python.yaml" if isinstance(setting.default, list) else f"`{setting.default}`"
        meaning = setting.help if setting.remember else f"{setting.help} Not remembered."
        return f"`{setting.name}`", setting.type, default if setting.default else "", meaning

    recipes = load_recipes([RECIPES], all_kinds()).values()
    declared = {setting.name: setting for setting in declared_by(recipes)}
    head = ["Setting", "Type", "Default", "Meaning"]
    return "".join(
        f"\n## {title.removesuffix(':')}\n\n{table(head, (row(declared[name]) for name in names))}"
        for title, names in grouped_settings(declared, recipes).items()
    )


def troubleshooting():
    def section(rule):
        seen = "".join(f"    {' ... '.join(together)}\n" for together in rule.match[:3])
        cause = escaped(rule.cause["en"])
        others = "".join(f"\n**With `{each.match[0]}`:** {escaped(each.fix['en'])}\n" for each in rule.variants)
        if rule.heal:
            cause += " npubuild tries to recover from this by itself."
        return f"\n## {rule.id}\n\n{seen}\n{cause}\n\n**Fix:** {escaped(rule.fix['en'])}\n{others}"

    return "".join(map(section, load_rules([RECIPES / "rules"])))


def tried(release):
    if release.branch == BRANCH:
        return "built"
    if release.branch == "master":
        return "built with `dev`"
    if release.branch in ("v2.7.1-7.3.0", "v2.7.1-26.1.0", "v2.12.0-26.1.0"):
        return "run through"
    if release.branch in read_branches(MINIATURES / "branches.yaml"):
        return "miniature"
    return "notes read" if release.branch.endswith("-26.2.0") or release.torch == "2.9.1" else "scripts read"


def span(pythons):
    return f"{pythons[0]} to {pythons[-1]}"


def compatibility():
    matrix = Matrix(RECIPES / "data/matrix.yaml")
    data = matrix.data
    releases = [
        (f"`{r.branch}`", r.torch, r.cann, ", ".join(matrix.wheels_of(r)), span(r.pythons), r.gcc, tried(r))
        for r in matrix.releases
    ]
    vllm_ascend = [
        (
            v.ref,
            v.vllm,
            v.torch_npu,
            v.triton_ascend,
            v.cann,
            span(v.pythons),
            ", ".join(v.chips),
            matrix.ref_for(v.torch_npu),
        )
        for v in matrix.vllm_ascend.values()
    ]
    documented = [(torch, row["its_gcc"], row["its_cmake"], row["abi"]) for torch, row in data["torch"].items()]
    broken = [(f"{row['tool']} {row['versions']}", row["branches"] or "all", row["why"]) for row in data["broken"]]
    sections = {
        "Releases": table(["Branch", "torch", "CANN", "Published wheels", "Python", "GCC built", "Tried"], releases),
        "vllm-ascend": table(
            ["Release", "vllm", "torch_npu", "triton-ascend", "CANN", "Python", "Chips", "Builds on"], vllm_ascend
        ),
        "What upstream documents (aarch64 / x86_64)": table(["torch", "GCC", "CMake", "C++11 ABI"], documented),
        "Further CANN versions": table(
            ["Series", "CANN"], [(k, ", ".join(v)) for k, v in data["also_fits_cann"].items()]
        ),
        "CANN and the driver": table(["CANN", "Drivers"], [(k, ", ".join(v)) for k, v in data["drivers"].items()]),
        "Known not to work": table(["Tool", "Branches", "Why"], broken),
    }
    return "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())


def pages():
    """Each page's path, and what it should hold."""
    for part in (commands, settings, troubleshooting, compatibility):
        path = DOCS / f"{part.__name__}.md"
        yield path, path.read_text(encoding="utf-8").partition(MARK)[0] + MARK + part()


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
