"""What the installed ccache can do."""

import re

from npubuild.host.system import ask

_FIRST_WITH_REMOTE, _FIRST_WITH_SOCKETS = (4, 4), (4, 7)


def fault_of_remote(program: str, remote: str) -> str:
    """Why this ccache cannot use that store, if it cannot. It would ignore it without a word, or fail every compile."""
    said = ask([program, "--version"])[1]
    version = re.search(r"version (\d+)\.(\d+)", said)
    if not version:
        return ""
    scheme = remote.partition(":")[0]
    least = _FIRST_WITH_SOCKETS if scheme == "redis+unix" else _FIRST_WITH_REMOTE
    if (int(version[1]), int(version[2])) < least:
        return f"ccache {version[1]}.{version[2]} cannot use ccache_remote=, which needs {least[0]}.{least[1]} or later"
    features = re.search(r"^Features:(.*)", said, re.MULTILINE)
    if features and f" {scheme}-storage" not in features[1]:
        return f"this ccache was built without support for {scheme}, so it cannot use ccache_remote="
    return ""
