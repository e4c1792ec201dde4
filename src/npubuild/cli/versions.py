"""`npubuild versions`: the releases that fit this box."""

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.diagnose.matrix import BROKEN, SUPPORTED, UNKNOWN
from npubuild.report import text


def main(call: Call) -> None:
    project = Project(call)
    cann, here = project.box.cann, {python.version for python in project.box.pythons}
    rows = []
    for release in project.matrix.releases:
        pythons = [python for python in release.pythons if python in here]
        verdict = (
            BROKEN if not pythons else project.matrix.cann_verdict(release, cann.version).word if cann else UNKNOWN
        )
        rows.append((release.branch, release.torch, release.cann, release.gcc, " ".join(pythons) or "none", verdict))
    best = SUPPORTED if any(row[-1] == SUPPORTED for row in rows) else UNKNOWN
    shown = [row for row in rows if row[-1] == best or "--all" in call.flags]
    print(f"This box: CANN {cann.version if cann else 'not found'}; Python {', '.join(sorted(here))}.\n")
    print(text.table([("branch=", "torch", "made for CANN", "GCC", "Python here", "verdict"), *shown]))
    if len(shown) < len(rows):
        print(f"\n--all shows the other {len(rows) - len(shown)}.")
