from harness import write

from npubuild.ascend import cann, npus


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


def test_npu_smi_with_two_chips_on_a_card_and_a_process_table():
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
