"""The questions that a recipe's own short path can ask of `CMakeBuild`."""

from pathlib import Path

from npubuild.compile import cmake_build
from npubuild.compile.targets import name_of


class CMakeBuild(cmake_build.CMakeBuild):
    @property
    def compiles_everything(self) -> bool:
        """Whether no object is left to make."""
        return len(self._units) == sum(len(self._targets.objects_of(target)) for target in self._targets.in_order)

    def targets_to_link(self) -> set[str]:
        """Those that a missing object goes into."""
        compiling = {unit.target for unit in self._missing(list(self._units))}
        return {name_of(linker) for target in compiling for linker in self._linkers_of(target)}

    def has_objects_newer_than(self, name: str, product: Path) -> bool:
        linked = [target for target in self._targets.in_order if self.targets[name] in self._linkers_of(target)]
        made = [unit.made for unit in self._units.values() if unit.target in linked]
        return not product.exists() or any(each.stat().st_mtime_ns >= product.stat().st_mtime_ns for each in made)

    def _linkers_of(self, target: str) -> list[str]:
        """The targets that link its objects: itself, unless it is an OBJECT library, which has no link command."""
        linking = [each for each in self._targets.in_order if (self._build / each / "link.txt").exists()]
        if target in linking:
            return [target]
        users = [user for user in linking if target in self._targets.needed_by(user)]
        found = [user for user in users if f"{target}/".encode() in (self._build / user / "build.make").read_bytes()]
        return found or [target]
