import re

import pytest
from harness import CHECKOUT, write

from npubuild.ascend.matrix import BROKEN, SUPPORTED, UNKNOWN, Matrix, version_of

MATRIX = Matrix(CHECKOUT / "recipes/data/matrix.yaml")


DEFAULT = "v2.7.1-26.0.0"


def release(name):
    return MATRIX.find(name, DEFAULT)


def test_ascends_version_forms_sort():
    names = [
        "7.0.RC1.alpha003",
        "7.0.RC1",
        "8.0.T63",
        "8.0.RC3",
        "8.0.0",
        "8.1.RC1",
        "9.0.0-beta.1",
        "9.0.0",
        "25.0.rc1",
        "25.0.rc1.1",
    ]
    assert sorted(set(names), key=version_of) == names
    assert version_of("26.0.RC1") == version_of("26.0.rc1")


def test_the_three_verdicts():
    default = release(DEFAULT)
    assert [
        MATRIX.cann_support(default, each).word for each in ("9.0.0", "8.3.RC1", "8.0.0", "9.0.0-beta.1", "10.0.0")
    ] == [SUPPORTED] * 2 + [UNKNOWN] * 3
    assert [MATRIX.driver_support("9.0.0", each).word for each in ("26.0.rc1", "25.5.2", "25.2.0")] == [
        SUPPORTED,
        SUPPORTED,
        UNKNOWN,
    ]
    assert [MATRIX.tool_support(default, "gcc", each).word for each in ("11.2.0", "12.2.0", "12.3.1")] == [
        SUPPORTED,
        BROKEN,
        UNKNOWN,
    ]
    assert [MATRIX.tool_support(default, "cmake", each).word for each in ("3.16.3", "3.27.9", "4.0.3")] == [
        BROKEN,
        SUPPORTED,
        UNKNOWN,
    ]


def test_a_ref_leads_to_its_release():
    assert release("v26.0.1-pytorch2.9.0") == release("v2.9.0-26.0.0")
    assert release("V7.2.0.1-pytorch2.1.0").branch == "v2.1.0-7.2.0"
    assert (release("v2.9.0-26.0.0").gcc, release("v2.11.0-26.1.0").pythons) == (
        "13.3.0",
        ("3.10", "3.11", "3.12", "3.13"),
    )
    assert [(each.known, each.gcc) for each in map(release, ("v2.7.1", "v2.20.0-28.0.0", "89d88d4"))] == [
        (True, "11.2.0"),
        (False, "13.3.0"),
        (False, "11.2.0"),
    ]
    assert [MATRIX.published_for(each, "2.7.1").published for each in ("9.0.0", "8.5.0", "9.1.0")] == [
        "2.7.1.post4",
        "2.7.1.post2",
        "2.7.1.post8",
    ]


@pytest.mark.parametrize(
    ("given", "branches", "also"),
    [
        (["cann=8.0.RC1"], ["v2.1.0-6.0.rc1", "v2.2.0-6.0.rc1"], ""),
        (["torch==2.14.0+cpu"], ["v2.14.0-26.2.0"], "26.2.0 is declared to fit CANN 9.2.0, 8.5.x"),
        (["torch=2.8", "cann=9.2.0"], ["v2.8.0-7.3.0", "v2.8.0-26.0.0"], "v0.13.0"),
        (["torch-npu==2.10.0.post2+gitabc1234"], ["v2.10.0-26.0.0"], "v0.25.1rc1"),
        (["torch_npu=2.9.1"], ["v2.9.1-26.0.0"], ""),
        (["vllm-ascend=0.23.0"], ["v2.10.0-26.1.0"], "v26.1.0-pytorch2.10.0"),
        (["torch=1.0"], [], "No release is known to fit"),
        (["cann=8.3.RC2"], ["v2.7.1-7.2.0", "v2.8.0-7.2.0"], "v0.11.0rc3"),
        (["vllm=0.23.0", "cann=9.0.1"], ["v2.10.0-26.0.0", "v2.10.0-26.1.0"], "fit the drivers 25.5.x"),
        (["vllm_ascend=0.23.0", "cann=8.5.0"], [], "No release is known to fit"),
        (["vllm_ascend=0.10.2rc1"], [], "2.7.1.dev20250724"),
        (["soc=Ascend950PR", "torch=2.8"], ["v2.8.0-26.0.0"], "310B, 950"),
        (["python=3.14", "torch=2.9"], ["v2.9.0-26.2.0"], ""),
        (["vllm_ascend=v0.23.1"], [], "The nearest that it has: v0.23.0, v0.24.0rc1."),
        (["torch_npu=2.1.0.post3"], [], "The nearest that it has: 2.1.0, 2.1.0.post4."),
    ],
)
def test_versions_starts_from_what_one_has(ws, given, branches, also):
    output = ws.run("versions", *given).output
    newest_first = sorted(branches[::-1], key=lambda branch: branch != "v2.7.1-26.0.0")  # noqa: C415
    assert re.findall(r"(?m)^v2\.\S+", output) == newest_first
    assert also in output


def test_versions_refuses_what_is_no_version(ws):
    assert "'new' is not a version" in ws.run("versions", "torch=new", status=2).output
    assert "Did you mean 'main'" in ws.run("versions", "vllm_ascend=mian", status=2).output
    assert "unknown chip" in ws.run("versions", "soc=H100", status=2).output


def test_versions_reads_the_vllm_commit_from_a_checkout(ws):
    write(ws.root / "mine/requirements.txt", "torch-npu==2.10.0.post4\r\ntriton-ascend==3.2.2\r\n")
    write(ws.root / "mine/.github/vllm-main-verified.commit", f"{'c' * 40}\n")
    assert re.search(rf"mine +{'c' * 40} +2.10.0.post4 +3.2.2", ws.run("versions", "vllm_ascend=./mine").output)
