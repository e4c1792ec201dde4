"""Functions of the bundled scripts."""

import pytest
from clone.inspect_checkout import require_no_pointers, torch_requirement
from gcc.use_gcc import runtime_folder
from harness import write

from npubuild.errors import Problem


@pytest.mark.parametrize(
    ("text", "arch", "expected"),
    [
        ("pyyaml\r\ntorch==2.7.1\r\n", "aarch64", ("torch==2.7.1", "")),
        ("torch==2.7.1\n", "x86_64", ("torch==2.7.1+cpu", "https://download.pytorch.org/whl/cpu")),
        ("torch==2.12.0\n", "aarch64", ("torch==2.12.0+cpu", "https://download.pytorch.org/whl/cpu")),
        (
            "--extra-index-url https://h/nightly/cpu\ntorch==2.14.0.dev1+cpu",
            "aarch64",
            ("torch==2.14.0.dev1+cpu", "https://h/nightly/cpu"),
        ),
    ],
)
def test_the_torch_pin_is_the_checkouts_and_a_cpu_build(text, arch, expected):
    assert torch_requirement(text, arch) == expected


def test_an_lfs_pointer_in_dvm_is_refused(tmp_path):
    write(tmp_path / "third_party/dvm/dvm/prebuild/g_vkernel_c220_bin", "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Problem, match="lfs pull"):
        require_no_pointers(tmp_path, tmp_path)


def test_gccs_libstdcxx_is_used_only_where_the_systems_is_older(tmp_path):
    own, older, newer = (write(tmp_path / str(n) / f"libstdc++.so.6.0.{n}", "") for n in (29, 28, 30))
    assert (runtime_folder(own, older), runtime_folder(own, own), runtime_folder(own, newer)) == (
        str(own.parent),
        "",
        "",
    )
