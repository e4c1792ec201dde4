# A missing symbol. The cause follows from whose symbol it is, and from which library asks for it.
# In a mangled name, _ZN or _ZNK is followed by the namespace's length and its name: 3c10, 2at, 7c10_npu.
- id: cxx11-abi
  match: ["undefined symbol: _Z*Ss", "undefined symbol: _Z*cxx11", "undefined reference to*c10::*std::string const&", "undefined reference to*c10::*std::__cxx11::"]
  # The old string type is Ss. A name with the new one is as often only gone from another version, unless it is one
  # of those that every torch has.
  only_if: 'symbol: _Z\w*?(E|RK|R|O|PK|[a-z]E)Ss|symbol: _ZNK?(3c10(5Error|6detail|6Device|7Warning|6Symbol)|5torch(7Library|3jit11parseSchema)|3atb)\w*cxx11|undefined reference'
  follows: [libtorch-npu-needed]
  cause: {en: The library and torch were built with different C++ string ABIs., zh: 该库与 torch 使用了不同的 C++11 ABI。}
  fix:
    en: "Build that library again with torch's ABI, which `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` tells: give its compiler -D_GLIBCXX_USE_CXX11_ABI=0 or 1."
    zh: "按 torch 的 ABI 重新构建该库：用 `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` 查看取值，再给它的编译器加 -D_GLIBCXX_USE_CXX11_ABI=0 或 1。"
  variants:
    - match: ["undefined symbol: _ZN3atb", "undefined symbol: _ZNK3atb"]
      fix:
        en: "ATB has both ABIs. Take torch's: source /usr/local/Ascend/nnal/atb/set_env.sh --cxx_abi=0 or 1"
        zh: "ATB 同时提供两种 ABI，请选用 torch 的那种：source /usr/local/Ascend/nnal/atb/set_env.sh --cxx_abi=0 或 1"
    - match: &in_torch_npu ["/torch_npu/*.so: undefined symbol", "libtorch_npu.so: undefined symbol"]
      fix:
        en: "Build both alike. `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` tells torch's; then env=torch_npu:_GLIBCXX_USE_CXX11_ABI=0 or 1."
        zh: "两者须一致。用 `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` 查看 torch 的取值，再设 env=torch_npu:_GLIBCXX_USE_CXX11_ABI=0 或 1。"

- id: torch-version-mismatch
  match: ["undefined symbol: _Z", "torch-npu * requires torch==*but you have"]
  only_if: 'symbol: _Z(T[ISV])?NK?(5torch|3c10|4c10d|2at|6caffe2)|requires torch'
  unless: &in_a_warning ["UserWarning: "]
  follows: [cxx11-abi, torchvision-mismatch]
  cause: {en: The library was built for another version of torch., zh: 该库是针对另一个版本的 torch 构建的。}
  fix:
    en: Build that library again with the torch that is installed now. With pip, add --no-build-isolation --no-cache-dir.
    zh: 用现在安装的 torch 重新构建该库。使用 pip 时请加 --no-build-isolation --no-cache-dir。
  variants:
    - match: ["/torch_npu/*.so: undefined symbol", "libtorch_npu.so: undefined symbol", "torch-npu * requires torch=="]
      fix:
        en: "torch_npu needs exactly its own torch: install the one with the same first three numbers. `npubuild doctor` checks the installed packages, and gives the exact commands."
        zh: "torch_npu 只能搭配对应版本的 torch：请安装前三位版本号相同的那个。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"

- id: torchvision-mismatch
  match: ["operator torchvision::* does not exist", "partially initialized module 'torchvision' has no attribute 'extension'", "RuntimeError: Couldn't load custom C++ ops", "/torchvision/*undefined symbol", "/torchaudio/*undefined symbol"]
  unless: *in_a_warning
  cause: {en: torchvision or torchaudio is for another version of torch., zh: torchvision 或 torchaudio 与 torch 的版本不配套。}
  fix:
    en: "Install the one that fits without moving torch, such as for torch 2.7.1: `pip install --no-deps torchvision==0.22.1`. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "安装配套的版本，且不要改动 torch。以 torch 2.7.1 为例：`pip install --no-deps torchvision==0.22.1`。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"

- id: atb-too-old
  match: "undefined symbol: _Z"
  only_if: 'symbol: _Z(T[ISV])?NK?(3atb|6AsdOps|3Mki)'
  follows: [cxx11-abi]
  cause: {en: The NNAL (ATB) that was loaded lacks a function that this library needs., zh: 加载到的 NNAL（ATB）缺少该库需要的函数。}
  fix:
    en: "Install the NNAL of the CANN that this torch_npu was made for. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "安装与该 torch_npu 配套的 CANN 版本的 NNAL。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"

- id: torch-npu-cann-mismatch
  match: *in_torch_npu
  only_if: 'symbol: (acl[A-Za-z]|Msprof|Hccl|Hcom|Aml|rt[A-Z]|_Z(T[ISV])?NK?(2ge|4gert|2fe|4hccl|13error_message))'
  cause: {en: This torch_npu needs a function that the loaded CANN lacks., zh: 这个 torch_npu 需要的函数在加载到的 CANN 中不存在。}
  fix:
    en: "Use the torch_npu that was made for this CANN. `npubuild doctor` checks the installed packages, and gives the exact commands."
    zh: "请使用与这套 CANN 配套的 torch_npu。`npubuild doctor` 会检查已安装的包，并给出确切的命令。"

- id: torch-npu-function-undefined
  match: ["/torch_npu/lib/*.so: undefined symbol: _Z"]
  only_if: 'symbol: _Z(T[ISV])?NK?(6at_npu|7c10_npu|6op_api|6acl_op|9op_plugin)'
  cause: {en: "torch_npu declares this function, but no file of the build defines it.", zh: torch_npu 声明了这个函数，但参与构建的文件中没有它的定义。}
  fix:
    en: "Define it with the signature that the operator's YAML gives, or take it out of the YAML."
    zh: "请按算子 YAML 中的签名实现它，或把它从 YAML 中删除。"

- id: extension-torch-npu-mismatch
  match: ["undefined symbol: _Z", "undefined reference to `c10_npu::", "undefined reference to `at_npu::"]
  unless: "/torch_npu/lib/*.so: undefined symbol"
  only_if: 'symbol: _Z(T[ISV])?NK?(6at_npu|7c10_npu|9torch_npu|8c10d_npu)|undefined reference'
  follows: [cxx11-abi, libtorch-npu-needed]
  cause: {en: The extension needs a function that the installed torch_npu does not export., zh: 该扩展需要的函数在已安装的 torch_npu 中没有导出。}
  fix:
    en: Build the extension again with this torch_npu, and link it to libtorch_npu.so. Or install the torch_npu that it was built for, down to the .postN.
    zh: 用当前的 torch_npu 重新构建该扩展，并链接 libtorch_npu.so；或安装它构建时所用的 torch_npu（包括 .postN）。

- id: libtorch-npu-needed
  match: ["undefined reference to*torch_npu::init_npu", "undefined reference to*torch_npu::finalize_npu", "undefined symbol: torch_npu::init_npu", "undefined symbol: _ZN9torch_npu8init_npu", "undefined symbol: _ZN9torch_npu12finalize_npu"]
  cause: {en: "The wheel's library is for Python. Only the libtorch_npu build has this function.", zh: wheel 中的库供 Python 使用，只有 libtorch_npu 的构建才有这个函数。}
  fix:
    en: Link the C++ program to the library that upstream's build_libtorch_npu.py makes.
    zh: 请让 C++ 程序链接上游 build_libtorch_npu.py 构建出的库。
