"""`build_type=dev` on the miniature."""

import re

from harness import replace, write

from npubuild.demo.inputs import git

OPS = "third_party/op-plugin/op_plugin/ops"
HEADER = "third_party/op-plugin/op_plugin/utils/op_api_common.h"
MUL = "print(torch.npu.call('mul', torch.tensor([3.0]), torch.tensor([2.0])).tolist())"


def compiled(ws, *words):
    ws.last = ws.run(*words)
    assert "warning" not in ws.last.output or "build_type=dev would" in ws.last.output
    return sorted(re.findall(r"^Building object \S*/(\w+)\.cpp", ws.log("torch_npu:build"), re.MULTILINE))


def test_a_changed_declaration_compiles_only_its_users(demo):
    demo.run("clone")
    header = demo.clone / HEADER
    replace(header, "template <", "double scale(double x, double by = 1);\ntemplate <")
    replace(demo.clone / OPS / "MulKernelNpuOpApi.cpp", "a * b", "PASTE(sca, le)(a * b)")
    replace(header, "#pragma once", "#pragma once\n#define PASTE(a, b) a##b")
    write(demo.clone / OPS / "Scale.cpp", "double scale(double x, double by) { return x * by; }\n")
    demo.run()
    exact = demo.sha256
    assert compiled(demo, "build_type=dev") == []
    replace(header, "by = 1);", "by = 10);\nint unused();")
    assert (compiled(demo), demo.python(MUL)) == (["MulKernelNpuOpApi"], "[60.0]")

    git(demo.clone, "commit", "--allow-empty", "-m", "nothing")
    commit = git(demo.clone, "rev-parse", "HEAD")
    assert (compiled(demo), "running upstream's script" in demo.log("torch_npu:build")) == ([], False)
    assert demo.python("print(torch_npu.__version__)").endswith(f"git{commit[:7]}.dev")

    git(demo.clone, "reset", "HEAD^")
    replace(header, "by = 10);\nint unused();", "by = 1);")
    demo.run("build_type=", "ccache=false")
    assert demo.sha256 == exact


def test_a_default_build_says_what_dev_would_spare(demo):
    demo.run("clone")
    for number in range(24):
        write(
            demo.clone / OPS / f"More{number}.cpp", f'#include "op_plugin/utils/op_api_common.h"\nint more{number};\n'
        )
    demo.run()
    replace(demo.clone / HEADER, "template <", "int fresh();\ntemplate <")
    assert len(compiled(demo)) > 24
    assert f"since {HEADER} has changed. Only its declarations differ" in demo.last.output


def test_batches_are_kept_whole_while_a_large_generated_file_compiles_in_parts(demo):
    demo.run("clone")
    generator = demo.clone / "torchnpugen/generate.py"
    large = """write("torch_npu/csrc/aten/Large.cpp", '#include "op_plugin/utils/op_api_common.h"\\n' + "".join(
        f"int large{n}(int x) {{ /* {'x' * 5000} */ return {n if n != 7 else 70}; }}\\n" for n in range(50)))\n"""
    write(generator, generator.read_text() + large)
    assert compiled(demo, "build_type=dev", "jobs=1").count("Large") == 8
    assert demo.last.end_of("torch_npu:build")["figures"]["with_header"] >= 8
    replace(demo.clone / HEADER, "template <", "int fresh();\ntemplate <")
    assert compiled(demo) == []
    replace(generator, "else 70", "else 71")
    assert compiled(demo) == ["Large"]
    call = "import ctypes; print(ctypes.CDLL(torch_npu.__path__[0] + '/lib/libtorch_npu.so')._Z6large7i(0))"
    assert (demo.python(call), demo.python(MUL)) == ("71", "[6.0]")
    replace(generator, "return {n if", "return oops + {n if")
    assert "Large.cpp:51:" in demo.run(status=1).output + demo.log("torch_npu:build")
