"""Which sources are compiled as one file."""

from harness import write

from npubuild.incremental.dev.unity import batches
from npubuild.incremental.objects.arguments import Unit
from npubuild.incremental.tracing.watcher import Invocation


def test_neighbours_with_other_includes_go_together_unless_they_set_macros(tmp_path):
    texts = {f"alike{number}": '#include "common.h"\n' for number in range(5)}
    texts |= {name: f'#include "{name}.h"\n' for name in ("first", "second", "elsewhere/third")}
    texts["macro"] = '#include "common.h"\n# define LIMIT 1\n'
    units = []
    for name, text in texts.items():
        source = write(tmp_path / f"{name}.cpp", text)
        call = Invocation(["g++", "-o", f"{name}.o", "-c", str(source)], str(tmp_path), {})
        units.append(Unit(source, source.with_suffix(".o"), call))
    found = sorted([unit.source.stem for unit in batch] for batch in batches(units, unbatched=(), jobs=1))
    assert found == [[f"alike{number}" for number in range(5)], ["first", "second"], ["macro"], ["third"]]
