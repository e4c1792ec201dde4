import os
import tarfile

import pytest
from harness import archive_of

from npubuild.core import Problem
from npubuild.fetch.archives import extract


@pytest.mark.parametrize(
    "entries",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("{tmp}/escaped", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, ".."), ("up/escaped", tarfile.REGTYPE, "")],
        [("a", tarfile.SYMTYPE, "b/../escaped"), ("b", tarfile.SYMTYPE, "."), ("a", tarfile.REGTYPE, "")],
        [("a", tarfile.SYMTYPE, "b/.."), ("b", tarfile.SYMTYPE, ".")],
        [("hard", tarfile.LNKTYPE, "../a.tar")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_an_archive_cannot_reach_outside_its_folder(tmp_path, entries):
    archive = archive_of(tmp_path / "a.tar", *((name.format(tmp=tmp_path), *rest) for name, *rest in entries))
    with pytest.raises(Problem):
        extract(archive, tmp_path / "into")
    assert sorted(os.listdir(tmp_path)) == ["a.tar", "into"]
