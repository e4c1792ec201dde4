# Packages that do not fit each other, the Python or the chip. A log only hints at these: `doctor` looks at them.
- id: python-too-old-for-package
  match:
    - "TypeError: unsupported operand type(s) for |: *'NoneType'"
    - "TypeError: unsupported operand type(s) for |: 'type' and"
    - "TypeError: unsupported operand type(s) for |: 'types.GenericAlias' and"
    - "TypeError: 'type' object is not subscriptable"
    - "TypeError: dataclass() got an unexpected keyword argument"
    - "TypeError: zip() takes no keyword arguments"
    - "ImportError: cannot import name * from 'typing' "
    - "ImportError: cannot import name 'StrEnum' from 'enum'"
    - "requires a different Python: *not in '>="
  cause: {en: A package uses features of a newer Python than this one., zh: 某个包用到了比当前更新的 Python 才有的特性。}
  fix:
    en: "Use Python 3.10 or later; 3.11 fits most of Ascend's packages. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "请使用 Python 3.10 或更高版本；3.11 适用于大多数昇腾相关的包。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"
- id: cann-too-old-for-python
  match: PY_SSIZE_T_CLEAN macro must be defined
  cause: {en: "A compiled module, usually of CANN's operator compiler, is too old for Python 3.10 and later.", zh: 某个已编译的模块（通常属于 CANN 的算子编译器）过旧，不支持 Python 3.10 及以上版本。}
  fix: {en: "Install a newer CANN, or use Python 3.9. Neither fix is confirmed.", zh: 请安装较新的 CANN，或改用 Python 3.9。两种办法均未经确认。}
- id: package-shadowed
  match: ["cannot import name * from * (unknown location)", "AttributeError: module 'vllm' has no attribute '__version__'", "AttributeError: module 'torch' has no attribute '__version__'"]
  unless: "from 'torch_npu' (unknown location)"
  cause: {en: "A folder with the package's name hides it, or is all that is left of it.", zh: 一个与该包同名的目录遮住了它，或者该包只剩下了这个目录。}
  fix:
    en: "Run it from another folder, or install that package again. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "请换一个目录再运行，或重新安装该包。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"
- id: extension-not-built
  match: ["'_OpNamespace' '_C_ascend' object has no attribute", "'_OpNamespace' '_C' object has no attribute 'weak_ref_tensor'", "No module named 'vllm_ascend.vllm_ascend_C'", "cannot import name '_build_info' from*vllm_ascend", "No module named 'vllm_ascend._build_info'"]
  cause: {en: "vllm-ascend's compiled module is missing, or does not load. Its install can succeed without it.", zh: vllm-ascend 的编译模块缺失或无法加载。即使缺少它，安装也可能成功。}
  fix:
    en: "Source CANN's set_env.sh, install vllm-ascend again with COMPILE_CUSTOM_KERNELS=1, and check that vllm_ascend.vllm_ascend_C imports. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "先 source CANN 的 set_env.sh，再以 COMPILE_CUSTOM_KERNELS=1 重新安装 vllm-ascend，并确认能导入 vllm_ascend.vllm_ascend_C。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"
- id: package-built-for-other-chip
  match: ["Current device type: * does not match the installed version's device type"]
  cause: {en: This vllm-ascend was built for another chip. PyPI's wheels are for A2., zh: 这个 vllm-ascend 是为另一种芯片构建的。PyPI 上的 wheel 适用于 A2。}
  fix:
    en: "Build it from source with SOC_VERSION set for your chip, or take its image for that chip. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "请把 SOC_VERSION 设为本机芯片后从源码构建，或使用对应芯片的镜像。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"
- id: packages-do-not-fit
  match:
    - "ImportError: cannot import name * from 'vllm"
    - "ImportError: cannot import name * from 'torch"
    - "ImportError: cannot import name * from 'transformers"
    - "ModuleNotFoundError: No module named 'vllm."
    - "ModuleNotFoundError: No module named 'torch."
    - "ModuleNotFoundError: No module named 'torch_npu."
    - "AttributeError: module 'vllm*' has no attribute"
    - "AttributeError: module 'torch*' has no attribute"
    - "AttributeError: module 'triton*' has no attribute"
    - "AttributeError: '_OpNamespace' 'npu' object has no attribute"
    - ["/vllm_ascend/*.py*line", "TypeError: *got an unexpected keyword argument"]
    - ["/vllm_ascend/*.py*line", "TypeError: *required positional argument"]
  unless: ["WARNING ", "Warning: "]
  weak: true
  cause: {en: "One package expects something that another lacks. Usually their versions do not fit.", zh: 一个包需要的内容在另一个包中不存在，通常是两者版本不配套。}
  fix:
    en: "Install vllm, vllm-ascend, torch and torch_npu in versions that go together. `npubuild doctor` checks the installed ones, and gives the exact commands."
    zh: "请安装相互配套的 vllm、vllm-ascend、torch 和 torch_npu。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"
