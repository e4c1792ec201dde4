"""Reads a compiler's command line. Like all that the launcher imports, it must load fast."""

import os

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
# After the object's name, as in CMake 3.20 and later.
DEPENDENCY_SUFFIX = ".d"
_ABOUT_OUTPUT = ("-o", "-MF", "-MT", "-MQ")


class Command:
    def __init__(self, words: list[str]) -> None:
        """`words` follow the compiler's name."""
        self.words = words
        self.options: dict[str, str] = {}
        # All that decides how a source is compiled, and nothing of which or where to.
        self.flags: list[str] = []
        sources = []
        remaining = iter(words)
        for word in remaining:
            if word in _ABOUT_OUTPUT:
                self.options[word] = next(remaining, "")
            elif word.endswith(SOURCE_SUFFIXES) and not word.startswith("-"):
                sources.append(word)
            elif word not in ("-c", "-MD", "-MMD", "-MP"):
                self.flags.append(word)
        self.source = sources[0] if len(sources) == 1 and "-c" in words and "-o" in self.options else ""

    @property
    def dependency_file(self) -> str:
        if "-MD" not in self.words and "-MMD" not in self.words:
            return ""
        return self.options.get("-MF") or os.path.splitext(self.options["-o"])[0] + ".d"

    def without_unused(self, macros: dict[str, list[str]]) -> "Command":
        """Drops the -D of each macro unless this source is among its users."""
        source = os.path.abspath(self.source)
        unused = tuple(f"-D{name}=" for name, users in macros.items() if source not in users)
        return Command([word for word in self.words if not word.startswith(unused)])


def read_dependencies(path: str) -> list[str]:
    """The files that a dependency file lists."""
    with open(path, "rb") as file:
        text = os.fsdecode(file.read()).partition(": ")[2]
    for escaped, plain in (("\\\n", " "), ("\\ ", "\0"), ("\\#", "#"), ("$$", "$")):
        text = text.replace(escaped, plain)
    return [word.replace("\0", " ") for word in text.split()]
