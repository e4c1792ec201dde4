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


def test_a_changed_declaration_compiles_only_its_users(cloned):
    header = cloned.clone / HEADER
    replace(header, "template <", "double scale(double x, double by = 1);\ntemplate <")
    replace(cloned.clone / OPS / "MulKernelNpuOpApi.cpp", "a * b", "PASTE(sca, le)(a * b)")
    replace(header, "#pragma once", "#pragma once\n#define PASTE(a, b) a##b")
    write(cloned.clone / OPS / "Scale.cpp", "double scale(double x, double by) { return x * by; }\n")
    cloned.run()
    exact = cloned.sha256
    assert compiled(cloned, "build_type=dev") == []
    replace(header, "by = 1);", "by = 10);\nint unused();")
    assert (compiled(cloned), cloned.python(MUL)) == (["MulKernelNpuOpApi"], "[60.0]")

    git(cloned.clone, "commit", "--allow-empty", "-m", "nothing")
    commit = git(cloned.clone, "rev-parse", "HEAD")
    assert (compiled(cloned), "running upstream's script" in cloned.log("torch_npu:build")) == ([], False)
    assert cloned.python("print(torch_npu.__version__)").endswith(f"git{commit[:7]}.dev")

    git(cloned.clone, "reset", "HEAD^")
    replace(header, "by = 10);\nint unused();", "by = 1);")
    cloned.run("build_type=", "ccache=false")
    assert cloned.sha256 == exact


def test_a_default_build_says_what_dev_would_spare(cloned):
    for number in range(24):
        write(
            cloned.clone / OPS / f"More{number}.cpp", f'#include "op_plugin/utils/op_api_common.h"\nint more{number};\n'
        )
    cloned.run()
    replace(cloned.clone / HEADER, "template <", "int fresh();\ntemplate <")
    assert len(compiled(cloned)) > 24
    assert f"since {HEADER} has changed. Only its declarations differ" in cloned.last.output


def test_batches_are_kept_whole_while_a_large_generated_file_compiles_in_parts(cloned):
    generator = cloned.clone / "torchnpugen/generate.py"
    large = """write("torch_npu/csrc/aten/Large.cpp", '#include "op_plugin/utils/op_api_common.h"\\n' + "".join(
        f"int large{n}(int x) {{ /* {'x' * 5000} */ return {n if n != 7 else 70}; }}\\n" for n in range(50)))\n"""
    write(generator, generator.read_text() + large)
    assert compiled(cloned, "build_type=dev", "jobs=1").count("Large") == 8
    assert cloned.last.end_of("torch_npu:build")["figures"]["with_header"] >= 8
    replace(cloned.clone / HEADER, "template <", "int fresh();\ntemplate <")
    assert compiled(cloned) == []
    replace(generator, "else 70", "else 71")
    assert compiled(cloned) == ["Large"]
    call = "import ctypes; print(ctypes.CDLL(torch_npu.__path__[0] + '/lib/libtorch_npu.so')._Z6large7i(0))"
    assert (cloned.python(call), cloned.python(MUL)) == ("71", "[6.0]")
    replace(generator, "return {n if", "return oops + {n if")
    assert "Large.cpp:51:" in cloned.run(status=1).output + cloned.log("torch_npu:build")
