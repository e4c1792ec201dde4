"""Runs a project's checks of the machine, and loads its failure rules."""

from collections.abc import Collection, Iterable

from npubuild.core.messages import Reader
from npubuild.diagnose import checks, rules
from npubuild.diagnose.findings import Finding
from npubuild.plan.scope import Scope
from npubuild.recipe.model import Recipe
from npubuild.workspace.project import Project


def examine_machine(
    project: Project, recipes: Iterable[Recipe], scope: Scope, repeated: Collection[str] = ()
) -> list[Finding]:
    """Run the checks that these recipes name."""
    general = checks.GeneralChecks(project.machine, project.workspace.root).by_name()
    return checks.examine(general | project.ascend.checks(), recipes, scope, repeated)


def load_rules(project: Project) -> list[rules.Rule]:
    """Load the failure rules, and teach the console their Chinese texts."""
    loaded = rules.load_rules([folder / "rules" for folder in project.recipe_folders], project.read_yaml)
    for rule in loaded:
        Reader.chinese.update(rule.translations())
    return loaded


def describe_machine(project: Project, findings: Iterable[Finding] = ()) -> dict[str, object]:
    return checks.describe(project.machine, project.workspace.root, project.ascend.hardware.describe(), findings)
