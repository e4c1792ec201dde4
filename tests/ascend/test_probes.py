import sys

import pytest
from harness import write

from npubuild.ascend import cann, npus
from npubuild.ascend.hardware import Hardware
from npubuild.core import Problem
from npubuild.host import pythons, system


def root_with(root, files):
    for name, content in files.items():
        write(root / name, content, 0o755)
    return root


def test_both_cann_layouts_side_by_side_in_an_image_with_absolute_links(tmp_path):
    ascend = root_with(
        tmp_path / "usr/local/Ascend",
        {
            "cann-9.0.0/aarch64-linux/ascend_toolkit_install.info": "innerversion=V1\nversion=9.0.0\n",
            "cann-9.0.0/set_env.sh": "",
            "cann-9.0.0/tools/bisheng_compiler/bin/bisheng": "",
            "ascend-toolkit/8.1.RC1/toolkit/version.info": "Version=7.7.0.1\r\nversion_dir=8.1.RC1\r\n",
            "ascend-toolkit/8.1.RC1/opp_kernel/version.info": "Version=7.7.0.1\nversion_dir=8.1.RC1\n",
            "ascend-toolkit/latest/version.cfg": "",
            "ascend-toolkit/set_env.sh": "",
        },
    )
    (ascend / "cann").symlink_to("/usr/local/Ascend/cann-9.0.0")
    for name in ("toolkit", "opp_kernel"):
        (ascend / "ascend-toolkit/latest" / name).symlink_to(f"../8.1.RC1/{name}")
    new, old = cann.find_canns(tmp_path)
    assert (new.version, new.set_env, new.operators) == ("9.0.0", f"{ascend}/cann-9.0.0/set_env.sh", "")
    assert new.bisheng.endswith("/bisheng")
    assert (old.version, old.set_env, old.operators) == ("8.1.RC1", f"{ascend}/ascend-toolkit/set_env.sh", "8.1.RC1")


def test_npu_smi_with_two_chips_on_a_card():
    table = """
| NPU   Name      | Health       | Power(W)   Temp(C)           Hugepages-Usage(page) |
| Chip  Phy-ID    | Bus-Id       | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB)         |
| 3     Ascend910 | OK           | 170.0      40                0    / 0              |
| 0     6         | 0000:10:00.0 | 0          0    / 0          3000 / 65536          |
| 3     Ascend910 | Alarm        | -          41                0    / 0              |
| 1     7         | 0000:11:00.0 | 80         0    / 0          60000/ 65536          |
| NPU   Chip      | Process id   | Process name  | Process memory(MB)                 |
| 3     1         | 4242         |               | 57000                              |
"""
    assert npus.parse_smi(table) == [
        npus.Npu(3, 0, "Ascend910", "A3", "OK", 3000, 65536, False),
        npus.Npu(3, 1, "Ascend910", "A3", "Alarm", 60000, 65536, True),
    ]
    assert [npus.family_of(name) for name in ("910B2C", "910B", "910ProB", "310P3", "new")] == [
        "A2",
        "910",
        "910",
        "310P",
        "unknown",
    ]


SEPARATE_COLUMNS = """
+--------+-------------+--------------+--------------------------------+
| NPU ID | Name        | Health       | Power(W)  Temp(C)  Hugepages   |
|        |             | Bus-Id       | NPU Util(%)  Memory  HBM(MB)   |
+========+=============+==============+================================+
| 4      | Ascend950DT | OK           | 200.0     50       0 / 0       |
|        |             | 0000:01:00.0 | 0         0 / 0    11 / 98304  |
+========+=============+==============+================================+
| 5      | Ascend950DT | Warning      | 201.0     51       0 / 0       |
|        |             | 0000:02:00.0 | 7         0 / 0    22 / 98304  |
+========+=============+==============+================================+
| NPU ID | Process id  | Process name | Process memory(MB)             |
| 5      | 4242        | python       | 20                             |
"""


def test_npu_smi_is_read_by_its_headings_wherever_it_is_cut_short():
    whole = [
        npus.Npu(4, 0, "Ascend950DT", "950", "OK", 11, 98304, False),
        npus.Npu(5, 0, "Ascend950DT", "950", "Warning", 22, 98304, True),
    ]
    assert npus.parse_smi(SEPARATE_COLUMNS) == whole
    for length in range(len(SEPARATE_COLUMNS)):
        found = npus.parse_smi(SEPARATE_COLUMNS[:length])
        assert [chip[:4] for chip in found] == [chip[:4] for chip in whole[: len(found)]]
        assert {chip.memory_total_mb for chip in found} <= {0, 98304}
    assert len(npus.parse_smi(SEPARATE_COLUMNS.partition("201.0")[0])) == 2


def test_a_toolkit_in_arm64_linux_is_found(tmp_path):
    root_with(tmp_path, {"usr/local/Ascend/cann/arm64-linux/ascend_toolkit_install.info": "version=9.0.0\n"})
    assert [each.version for each in cann.find_canns(tmp_path)] == ["9.0.0"]


def test_a_probe_that_does_not_answer_is_not_reported_as_absent(tmp_path, monkeypatch):
    root = root_with(tmp_path, dict.fromkeys(("usr/bin/npu-smi", "python"), "#!/bin/sh\nexec sleep 100\n"))
    monkeypatch.setattr(npus, "SMI_SECONDS", 0.1)
    monkeypatch.setattr(system.SlowProbes, "limit_seconds", 0.1)
    hardware = Hardware(root, "", root)
    assert hardware.describe()["npu_smi_fault"] == "npu-smi did not answer within 0.1 s"
    with pytest.raises(Problem, match="did not answer"):
        hardware.chip  # noqa: B018
    monkeypatch.setattr(sys, "executable", str(root / "python"))
    monkeypatch.setenv("PATH", "/bin/none")
    (root / "python").write_text("#!/bin/sh\nexec /bin/sleep 100\n")
    with pytest.raises(Problem, match="python did not answer within"):
        pythons.choose_python("", ["3.11"], pythons.find_pythons(root))
