"""Imports vllm and vllm-ascend. An install can succeed without the compiled module, which only a model would miss."""

import os
import sys
from pathlib import Path

from common.activated import prepend, run_python

from npubuild.api import msg, step

_IMPORT = "import torch, torch_npu, vllm, vllm_ascend\nprint(vllm.__version__, vllm_ascend.__file__)\n"


def main() -> None:
    code = _IMPORT
    if os.environ.get("COMPILE_CUSTOM_KERNELS") == "0":
        step.note(msg("with COMPILE_CUSTOM_KERNELS=0, there is no compiled module to import"))
    else:
        code += "import vllm_ascend.vllm_ascend_C\n"
    # vllm-ascend itself adds these when it needs the module.
    operators = Path(sys.argv[1]).glob("lib/python*/site-packages/vllm_ascend/_cann_ops_custom/vendors/*/op_api/lib")
    run_python(os.devnull, code, then=prepend("LD_LIBRARY_PATH", list(map(str, operators))).strip() or ":")


if __name__ == "__main__":
    main()
