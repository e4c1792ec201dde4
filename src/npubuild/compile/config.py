"""What the launcher is told for one build. Only type checkers and `setup` load this module."""

from typing import TypedDict


class Config(TypedDict):
    # "gcc" and "g++", and a hash that differs when they do.
    compilers: dict[str, str]
    identity: str
    # Macros that change often, each with the only sources that use it.
    macros: dict[str, list[str]]
    # Flags to add to every compile.
    flags: list[str]
    # Compiles at once: on this machine, and with distcc's workers.
    jobs: int
    slots: int
    # The folder for what the launchers of this build tell each other.
    session: str
    compile_commands: str
    # Where precompiled headers go, and how many bytes they may take.
    headers: str
    header_budget: int
    # These two are empty if the program is not used.
    ccache: str
    distcc: str
    workspace: str
    remote_names: dict[str, str]
