# Importing torch_npu, the device, and custom operators.
- id: cxx11-abi
  match: ["undefined symbol: _Z*__cxx11", "undefined symbol: _Z*B5cxx11", "undefined symbol: _Z*RKSs", "undefined symbol: _Z*ESs", "undefined reference to*c10::*std::string const&", "undefined reference to*c10::*std::__cxx11::"]
  cause: {en: The library and torch were built with different C++ string ABIs., zh: 该库与 torch 使用了不同的 C++11 ABI。}
  fix:
    en: "Build both alike. `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` tells torch's; then env=torch_npu:_GLIBCXX_USE_CXX11_ABI=0 or 1."
    zh: "两者须一致。用 `python -c 'import torch; print(torch.compiled_with_cxx11_abi())'` 查看 torch 的取值，再设 env=torch_npu:_GLIBCXX_USE_CXX11_ABI=0 或 1。"

- id: torch-version-mismatch
  match: ["torch_npu*undefined symbol: _Z", "undefined symbol: _Z*5torch", "undefined symbol: _Z*3c10", "undefined symbol: _ZN2at", "undefined symbol: _ZN7c10_npu", "undefined symbol: _ZN6at_npu", "ERROR: Cannot install*torch-npu*torch==", "torch-npu * requires torch==*but you have"]
  follows: [cxx11-abi]
  cause: {en: torch_npu was built for another version of torch., zh: torch_npu 与已安装的 torch 版本不匹配。}
  fix:
    en: Use the venv that has the right one (source env.sh), or put both into yours with install_into=PYTHON.
    zh: 使用版本匹配的 venv（source env.sh），或用 install_into=PYTHON 把两者一起装入你的环境。

- id: cann-env-missing
  match: ["libhccl.so: cannot open", "libascendcl.so: cannot open", "libacl_*.so: cannot open", "libge_runner.so: cannot open", "libgraph.so: cannot open", "Please run 'source set_env.sh'", "Error*ASCEND_HOME_PATH*not set", "Error*ASCEND_OPP_PATH*not set"]
  follows: [source-under-sh, cann-script-unbound, driver-hal-missing]
  cause: {en: CANN's libraries are not on the library path., zh: 库路径中没有 CANN 的库。}
  fix:
    en: Run it with `npubuild exec -- CMD`, or `source env.sh`. If CANN is in an unusual place, build again with cann=DIR.
    zh: 用 `npubuild exec -- CMD` 运行，或先 `source env.sh`。若 CANN 不在默认位置，请加 cann=DIR 重新构建。

- id: source-under-sh
  match: ["source: not found", "set_env.sh: Bad substitution", "set_env.sh: [[: not found", "set_env.sh: Syntax error"]
  cause: {en: "A bash script was read by plain sh, which has no `source`.", zh: bash 脚本被 sh 执行，而 sh 没有 `source` 命令。}
  fix: npubuild exec -- bash SCRIPT

- id: cann-script-unbound
  match: "set_env.sh*: unbound variable"
  cause: {en: CANN's set_env.sh does not survive `set -u`., zh: CANN 的 set_env.sh 不能在 `set -u` 下执行。}
  fix: {en: "Source the workspace's env.sh in its place; it allows for that.", zh: 请改为 source 工作区的 env.sh，它已处理这一点。}

- id: driver-hal-missing
  match: ["libascend_hal.so: cannot open", "libascend_hal.so*not found"]
  unless: "npu-smi: error while loading"
  cause: {en: The driver's library is absent or not on the library path., zh: 驱动库不存在，或不在库路径中。}
  fix: &mount_driver
    en: "Mount the driver (`npubuild doctor` on the host prints the flags), then: export LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/common:/usr/local/Ascend/driver/lib64/driver:$LD_LIBRARY_PATH"
    zh: "把驱动挂载进容器（在宿主机上执行 `npubuild doctor` 可得到参数），然后：export LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/common:/usr/local/Ascend/driver/lib64/driver:$LD_LIBRARY_PATH"

- id: npu-smi-driver-libs
  match: "npu-smi: error while loading shared libraries"
  cause: {en: npu-smi does not find the driver's libraries., zh: npu-smi 找不到驱动的库。}
  fix: *mount_driver

- id: import-from-source-tree
  match: ["No module named 'torch_npu._C'", "No module named 'torch_npu.version'", "cannot import name '_C' from*torch_npu"]
  cause: {en: "Python was started in the checkout, whose torch_npu/ hides the installed one.", zh: Python 是在源码目录中启动的，其中的 torch_npu/ 遮住了已安装的包。}
  fix: {en: Run it from another folder., zh: 请换一个目录再运行。}

- id: cuda-torch
  match: [Two accelerators cannot be used at the same time, this torch is not a CPU build, "Your installed Caffe2 version uses CUDA", "libtorch_cuda.so: cannot open", ["libcud*.so*cannot open shared object file", "/torch/__init__.py"]]
  cause: {en: The installed torch is a CUDA build., zh: 已安装的 torch 是 CUDA 版本。}
  fix:
    en: Use the venv (source env.sh), or install the CPU build; torch_index=https://download.pytorch.org/whl/cpu has it.
    zh: 使用 venv（source env.sh），或改装 CPU 版本；torch_index=https://download.pytorch.org/whl/cpu 提供该版本。

- id: static-tls
  match: [cannot allocate memory in static TLS block, cannot load any more object with static TLS]
  capture: '(/\S+?): cannot allocate'
  cause: {en: A library was loaded too late to get static TLS space., zh: 该库加载得太晚，分配不到静态 TLS 空间。}
  fix:
    en: "env=verify:LD_PRELOAD={name}; in a shell, export LD_PRELOAD={name}"
    zh: "env=verify:LD_PRELOAD={name}；在 shell 中则 export LD_PRELOAD={name}"

- id: numpy-too-new
  match: [compiled using NumPy 1.x cannot be run in, _ARRAY_API not found, numpy.dtype size changed, "was removed in the NumPy 2.0 release"]
  follows: [cann-python-deps]
  cause: {en: A package was built for NumPy 1.x and NumPy 2 is installed., zh: 某个包是针对 NumPy 1.x 构建的，而当前安装的是 NumPy 2。}
  fix: "extra_python_packages='numpy<2'"

- id: cann-python-deps
  match: ["error code is 500001", "result = 500001", "EC0010*Failed to import Python module", "No module named 'tbe'", "No module named 'te'", ["/site-packages/tbe/", "ModuleNotFoundError"], "Failed to initialize TeConfigInfo"]
  cause: {en: CANN's Python layer lacks a package or has NumPy 2., zh: CANN 的 Python 层缺少依赖，或装了 NumPy 2。}
  fix:
    en: "The venv has them: source env.sh. Elsewhere: pip install 'numpy<2' decorator sympy cffi 'protobuf==3.20.*' attrs pyyaml pathlib2 scipy requests psutil absl-py"
    zh: "venv 中已包含这些依赖：source env.sh。其他环境：pip install 'numpy<2' decorator sympy cffi 'protobuf==3.20.*' attrs pyyaml pathlib2 scipy requests psutil absl-py"

- id: device-unavailable
  match: ["dcmi mod* initialize* failed", "ret is -8005", "ret is -8020", "Can't get ascend_hal device count", "error code is 507008", "error code is 507899", "error code is 507033", "drvRet=87"]
  follows: [visible-devices-range, npu-smi-driver-libs, driver-hal-missing]
  cause: {en: "The NPU cannot be opened: it is absent, held by another container, or closed to this user.", zh: 无法打开 NPU：设备不存在、被其他容器占用，或当前用户没有权限。}
  fix:
    en: "`npubuild doctor` shows which. Take a free device, or join its group: sudo usermod -aG HwHiAiUser $USER"
    zh: "`npubuild doctor` 会指出是哪一种。请改用空闲设备，或加入其用户组：sudo usermod -aG HwHiAiUser $USER"

- id: visible-devices-range
  match: ["set ASCEND_RT_VISIBLE_DEVICES*error", "ASCEND_RT_VISIBLE_DEVICES*input data rang", "ASCEND_RT_VISIBLE_DEVICES*invalid", "error code is 107001"]
  cause: {en: ASCEND_RT_VISIBLE_DEVICES names a device outside the visible range., zh: ASCEND_RT_VISIBLE_DEVICES 指定的设备超出了可见范围。}
  fix: {en: "unset ASCEND_RT_VISIBLE_DEVICES, or count from 0, whatever N /dev/davinciN has.", zh: unset ASCEND_RT_VISIBLE_DEVICES，或从 0 开始编号（与 /dev/davinciN 的 N 无关）。}

- id: cann-kernels-missing
  match: ["binary_info_config.json failed", "check if the opp_kernel package is", "Parse dynamic kernel config fail", "does not has any binary", "No supported Ops kernel and engine are found"]
  cause: {en: CANN's operator package for this chip is not installed., zh: 没有安装该芯片对应的 CANN 算子包。}
  fix:
    en: Install Ascend-cann-<chip>-ops (Ascend-cann-kernels-<chip> before 8.5) of the toolkit's version.
    zh: 安装与 toolkit 同版本的 Ascend-cann-<chip>-ops（8.5 之前为 Ascend-cann-kernels-<chip>）。

- id: soc-unknown-to-torch-npu
  match: Unsupported soc version
  cause: {en: This torch_npu is older than the chip., zh: 这个版本的 torch_npu 还不支持该芯片。}
  fix: {en: "Build a newer release with branch=; `npubuild versions` lists them.", zh: 用 branch= 构建较新的版本；`npubuild versions` 会列出可选版本。}

- id: bisheng-no-cstdint
  match: ["fatal error: 'cstdint' file not found", "fatal error: 'type_traits' file not found", "fatal error: 'cstddef' file not found", "fatal error: 'bits/c++config.h' file not found"]
  cause: {en: bisheng does not find the C++ headers., zh: bisheng 找不到 C++ 头文件。}
  fix:
    en: "On openEuler, env.sh sets the path: source env.sh. By hand: export CPLUS_INCLUDE_PATH=/usr/include/c++/12:/usr/include/c++/12/aarch64-openEuler-linux. On Ubuntu: extra_packages=g++-12"
    zh: "在 openEuler 上 env.sh 已设置该路径：source env.sh。手动设置：export CPLUS_INCLUDE_PATH=/usr/include/c++/12:/usr/include/c++/12/aarch64-openEuler-linux。Ubuntu 上：extra_packages=g++-12"

- id: bisheng-not-found
  match: ["bisheng: command not found", "bisheng command not found", "bisheng: not found", "bisheng: No such file", "No such file*bisheng'", "ccec: command not found", "bisheng*未找到命令"]
  cause: {en: CANN's compiler is not on PATH., zh: CANN 的编译器 bisheng 不在 PATH 中。}
  fix: {en: "source env.sh. If the toolkit is in an unusual place, pass cann=DIR.", zh: source env.sh。若 toolkit 不在默认位置，请加 cann=DIR。}

- id: cmake-asc-not-found
  match: ['configuration file provided by "ASC"', 'By not providing "FindASC.cmake"']
  cause: {en: "CMake does not find CANN: set_env.sh does not export ASCEND_CANN_PACKAGE_PATH.", zh: CMake 找不到 CANN：set_env.sh 不会导出 ASCEND_CANN_PACKAGE_PATH。}
  fix: source env.sh && export ASCEND_CANN_PACKAGE_PATH=$ASCEND_HOME_PATH

- id: two-cann-installs
  match: [["CMake Error at *ASCConfig.cmake", "include could not find"], ["include could not find", "ASC_CMake/"]]
  cause: {en: Two CANN installs are mixed in one environment., zh: 同一个环境中混用了两套 CANN。}
  fix:
    en: Pick one with cann=DIR, in a new shell, and keep build.sh from sourcing the one in /etc/Ascend/ascend_cann_install.info.
    zh: 在新的 shell 中用 cann=DIR 选定一套，并避免 build.sh 再加载 /etc/Ascend/ascend_cann_install.info 指向的那一套。

- id: soc-version-not-in-cann
  match: ["SOC_VERSION * does not support", "does not support, the support list is"]
  cause: {en: This CANN does not know the chip., zh: 这个版本的 CANN 不认识该芯片。}
  fix: {en: "Pass a chip from the list in the message as soc=, or use a newer CANN with cann=DIR.", zh: 用 soc= 指定报错列表中的芯片，或用 cann=DIR 改用较新的 CANN。}

- id: kernel-built-for-other-soc
  match: "of bin package does not match the current device"
  capture: 'current device soc\w+ (\w+)'
  cause: {en: The kernels were compiled for another chip., zh: 算子是为另一种芯片编译的。}
  fix: soc={name}

- id: torch-npu-headers-missing
  match: ["fatal error: torch_npu/*No such file", "'torch_npu/*' file not found", "torch_npu/csrc/*没有那个文件", "missing: TORCH_NPU_INCLUDE_DIRS"]
  follows: [submodules-not-initialised, generator-failed]
  cause: {en: The build does not find torch_npu's headers., zh: 构建时找不到 torch_npu 的头文件。}
  fix:
    en: Build with the Python that has torch_npu (`npubuild build_extension extension=DIR`), and add site-packages/torch_npu/include to the include path.
    zh: 用装有 torch_npu 的 Python 构建（`npubuild build_extension extension=DIR`），并把 site-packages/torch_npu/include 加入头文件路径。

- id: generator-failed
  match: "npubuild: a code generator failed"
  weak: true
  cause: {en: One of torch_npu's code generators failed; an edit of an operator's YAML is the usual reason., zh: torch_npu 的某个代码生成器失败了，常见原因是算子 YAML 改错了。}
  fix: {en: "Correct the first error, then run the same command.", zh: 修正第一个错误后，再次执行同一命令。}

- id: build-time-download
  match: ["-stamp/*-download] Error", "Each download failed", "Performing download step*failed", "file DOWNLOAD*failed download", "error: downloading '*' failed", "FAILED: *-populate-download", "-stamp/*-download] 错误"]
  heal: retry
  cause: {en: "The build downloads third-party sources, and could not.", zh: 构建过程需要下载第三方源码，但下载失败。}
  fix:
    en: Set https_proxy, or fetch them elsewhere with scripts/tools/third_lib_download.py and pass third_party=DIR.
    zh: 设置 https_proxy；或在别处用 scripts/tools/third_lib_download.py 下载后，传入 third_party=DIR。

- id: aclnn-op-not-in-libopapi
  match: "not in libopapi.so"
  unless: "Will call"
  cause: {en: "No loaded package has this operator: its package is not active, or CANN is too old for it.", zh: 已加载的算子包中没有这个算子：算子包未激活，或 CANN 版本过低。}
  fix: {en: "Build its package (`npubuild build_op_project` or `build_ops_transformer ops=NAME`), then source env.sh.", zh: 先构建其算子包（`npubuild build_op_project` 或 `build_ops_transformer ops=NAME`），再 source env.sh。}
