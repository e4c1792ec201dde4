# Building GCC, CMake and torch_npu.
- id: gcc-missing-gmp
  match: [Building GCC requires GMP, "fatal error: gmp.h", "fatal error: mpfr.h", "fatal error: mpc.h"]
  follows: [gcc-prereq-checksum, bzip2-missing]
  cause: {en: "GCC needs the headers of GMP, MPFR and MPC.", zh: 构建 GCC 需要 GMP、MPFR 和 MPC 的头文件。}
  fix:
    en: "Run `dnf install gmp-devel mpfr-devel libmpc-devel`, or `apt install libgmp-dev libmpfr-dev libmpc-dev`. With npubuild: npubuild forget system && npubuild build_torch_npu packages=install"
    zh: "执行 `dnf install gmp-devel mpfr-devel libmpc-devel` 或 `apt install libgmp-dev libmpfr-dev libmpc-dev`。使用 npubuild 时：npubuild forget system && npubuild build_torch_npu packages=install"

- id: gcc-prereq-checksum
  match: [Cannot verify integrity of possibly corrupted file, "^gmp-*: FAILED", "^mpfr-*: FAILED", "^mpc-*: FAILED", "^isl-*: FAILED"]
  cause: {en: One of GCC's prerequisites was only partly downloaded., zh: GCC 的某个依赖包没有下载完整。}
  fix:
    en: Delete it and run contrib/download_prerequisites again. `npubuild gcc` needs none of them.
    zh: 删除该文件后重新执行 contrib/download_prerequisites。`npubuild gcc` 不需要这些文件。

- id: zlib-headers-missing
  match: ["error: zlib.h", "'zlib.h' file not found", "zlib.h：没有那个文件", "ld: cannot find -lz:", "error*Could NOT find ZLIB", ["Could NOT find ZLIB", "Configuring incomplete"]]
  cause: {en: zlib's headers (zlib-devel) are missing., zh: 缺少 zlib 的头文件（zlib-devel）。}
  fix:
    en: "Run `dnf install zlib-devel`, or `apt install zlib1g-dev`. With npubuild: npubuild forget system && npubuild build_torch_npu packages=install"
    zh: "执行 `dnf install zlib-devel` 或 `apt install zlib1g-dev`。使用 npubuild 时：npubuild forget system && npubuild build_torch_npu packages=install"

- id: libstdcxx-static-missing
  match: ["cannot find -lstdc++", "找不到 -lstdc++"]
  cause: {en: The static C++ library (libstdc++-static) is missing., zh: 缺少静态 C++ 库（libstdc++-static）。}
  fix:
    en: "Run `dnf install libstdc++-static`, or `apt install g++`. With npubuild: npubuild system packages=install extra_packages=libstdc++-static"
    zh: "执行 `dnf install libstdc++-static` 或 `apt install g++`。使用 npubuild 时：npubuild system packages=install extra_packages=libstdc++-static"

- id: gcc-library-path-cwd
  match: ["LIBRARY_PATH shouldn't contain the current directory", "LIBRARY_PATH variable... contains current directory"]
  cause: {en: "A library path has an empty entry, which means the current folder.", zh: 库路径中有空项（多余的冒号），它表示当前目录。}
  fix:
    en: Remove the stray colon from LIBRARY_PATH and LD_LIBRARY_PATH, or drop them with env=none.
    zh: 去掉 LIBRARY_PATH 和 LD_LIBRARY_PATH 中多余的冒号，或用 env=none 清除。

- id: gcc-libsanitizer
  match:
    - "libsanitizer/*: error: "
    - "libsanitizer/*fatal error: "
    - "sanitizer_*: error: "
    - "sanitizer_*fatal error: "
    - "libsanitizer/*错误："
    - "sanitizer_*.lo] Error"
    - "target-libsanitizer] Error"
    - ["from */libsanitizer/", "/usr/include/*: error: "]
  unless: ["warning: "]
  follows: [compiler-oom, disk-full]
  cause: {en: GCC's libsanitizer does not compile against this system's headers., zh: GCC 的 libsanitizer 与本系统的头文件不兼容。}
  fix:
    en: Configure GCC with --disable-libsanitizer, as `npubuild gcc` does.
    zh: 配置 GCC 时加上 --disable-libsanitizer（`npubuild gcc` 即如此）。

- id: include-fixed-mount-h
  match:
    - "include-fixed/*sys/mount.h:*previous definition"
    - "include-fixed/*sys/mount.h:*originally defined"
    - "include-fixed/*sys/mount.h:*error: "
    - "include-fixed/*sys/mount.h:*附注"
  follows: [gcc-libsanitizer]
  capture: '(/\S*include-fixed/\S*mount\.h)'
  cause: {en: GCC's own copy of sys/mount.h clashes with the kernel's linux/mount.h., zh: GCC 自带的 sys/mount.h 副本与内核的 linux/mount.h 冲突。}
  fix:
    en: "Run `mv {name} {name}.bak`. With npubuild: quarantine=true"
    zh: "执行 `mv {name} {name}.bak`。使用 npubuild 时：quarantine=true"

- id: openssl-headers-missing
  match: [Could not find OpenSSL.  Install, ["Could NOT find OpenSSL", "CMake Error"], "fatal error: openssl/", "'openssl/*' file not found"]
  cause: {en: OpenSSL's headers (openssl-devel) are missing., zh: 缺少 OpenSSL 的头文件（openssl-devel）。}
  fix:
    en: "Run `dnf install openssl-devel`, or `apt install libssl-dev`. With npubuild: npubuild forget system && npubuild build_torch_npu packages=install"
    zh: "执行 `dnf install openssl-devel` 或 `apt install libssl-dev`。使用 npubuild 时：npubuild forget system && npubuild build_torch_npu packages=install"

- id: libstdcxx-too-old
  match: ["GLIBCXX_*not found", "CXXABI_*not found", "GLIBCXX_*not defined in file libstdc++", "undefined symbol: _ZSt28__throw_bad_array_new_length", "undefined symbol: _ZNSt10filesystem", "undefined symbol: _ZNSt15__exception_ptr"]
  cause: {en: The libstdc++ that was loaded is older than the compiler that built the program., zh: 加载到的 libstdc++ 比编译该程序的编译器旧。}
  fix:
    en: "Put the lib64 of the compiler that built it first on LD_LIBRARY_PATH. In conda: conda install -c conda-forge libstdcxx-ng. For a wheel of npubuild's, `npubuild exec -- CMD` does this."
    zh: "把构建它的编译器的 lib64 放在 LD_LIBRARY_PATH 最前面。conda 环境中：conda install -c conda-forge libstdcxx-ng。对 npubuild 构建的 wheel，`npubuild exec -- CMD` 会自动处理。"

- id: cmake-cxx11-probe
  match: [The C++ compiler does not support C++11, Cannot find a C++ compiler that supports both C++11]
  follows: [libstdcxx-too-old, no-cxx-compiler]
  cause: {en: "CMake's C++11 probe failed. With a current GCC the reason is another, such as clock skew or a warning.", zh: CMake 的 C++11 检测失败。对较新的 GCC，真正的原因往往是时钟偏差或某条警告。}
  fix:
    en: Read CMakeFiles/CMakeError.log in the build folder. On a network disk, use a local workspace=DIR. Or pass cmake=system.
    zh: 查看构建目录中的 CMakeFiles/CMakeError.log。若在网络盘上，请改用本地的 workspace=DIR；也可加 cmake=system。

- id: no-bdist-wheel
  match: ["invalid command 'bdist_wheel'", "No module named 'wheel'", "No module named 'wheel.bdist_wheel'"]
  cause: {en: The wheel package is missing or does not fit., zh: 缺少 wheel 包，或其版本不合适。}
  fix:
    en: "Run `pip install 'wheel<0.49'`. With npubuild: extra_python_packages='wheel<0.49'"
    zh: "执行 `pip install 'wheel<0.49'`。使用 npubuild 时：extra_python_packages='wheel<0.49'"

- id: no-distutils
  match: ["No module named 'distutils", "cannot import name * from 'distutils'"]
  cause: {en: Python 3.12 removed distutils; setuptools provides it., zh: Python 3.12 移除了 distutils，需要由 setuptools 提供。}
  fix:
    en: "Run `pip install 'setuptools<81'`. With npubuild: extra_python_packages='setuptools<81'"
    zh: "执行 `pip install 'setuptools<81'`。使用 npubuild 时：extra_python_packages='setuptools<81'"

- id: no-pkg-resources
  match: "No module named*pkg_resources"
  cause: {en: setuptools 82 removed pkg_resources., zh: setuptools 82 移除了 pkg_resources。}
  fix:
    en: "Run `pip install 'setuptools<81'`. With npubuild: extra_python_packages='setuptools<81'"
    zh: "执行 `pip install 'setuptools<81'`。使用 npubuild 时：extra_python_packages='setuptools<81'"

- id: python-h-missing
  match: ["Python.h: No such file", "'Python.h' file not found", "pyconfig.h: No such file", "Python.h：没有那个文件", has no Python.h, ["Could NOT find Python*missing:*INCLUDE_DIR", "CMake Error"]]
  cause: {en: Python's headers are missing., zh: 缺少 Python 的头文件。}
  fix:
    en: "Run `dnf install python3-devel`, or `apt install python3-dev`. With npubuild: extra_packages=python3-devel, or python=PATH"
    zh: "执行 `dnf install python3-devel` 或 `apt install python3-dev`。使用 npubuild 时：extra_packages=python3-devel, or python=PATH"

- id: python-command-missing
  match: ["python*: command not found", "python3*: not found", "python: not found", "env: *python*No such file", "python*：未找到命令", "python*: 未找到命令", "make*: python*: No such file"]
  unless: "python*/*: command not found"
  cause: {en: The script calls a Python that is not on PATH., zh: 脚本调用的 Python 不在 PATH 中。}
  fix:
    en: "Name a Python that the machine has, as in: bash ci/build.sh --python=3.11. npubuild picks one if you reset the setting with python="
    zh: "请指定本机已有的 Python，例如：bash ci/build.sh --python=3.11。用 python= 重置该设置后，npubuild 会自动选择。"

- id: submodules-not-initialised
  match:
    - "does not exist*third_party/op-plugin"
    - "No such file*third_party/op-plugin"
    - "third_party/op-plugin*No such file"
    - "op_plugin_functions.yaml*not exist"
    - "third_party/*does not contain a CMakeLists.txt"
    - ["does not contain a CMakeLists.txt", "/third_party/"]
    - "Submodule init*failed"
    - "the submodule * is empty"
  follows: [git-transfer-cut, git-http-refused, git-submodule-needs-login, git-submodule-commit-missing, network-fault, crlf-scripts, generator-failed]
  cause: {en: A submodule is missing or at the wrong commit., zh: 子模块缺失，或不在正确的提交上。}
  fix:
    en: "Run `git submodule update --init --recursive`. For npubuild's own clone: npubuild forget clone"
    zh: "执行 `git submodule update --init --recursive`。若是 npubuild 自己克隆的：npubuild forget clone"

- id: crlf-scripts
  match: ["$'*\\r'", "*^M: bad interpreter", "\\r': No such file", "^: invalid option"]
  cause: {en: The scripts have Windows line ends., zh: 脚本使用了 Windows 换行符。}
  fix:
    en: "Convert the checkout: `git ls-files -z --recurse-submodules | xargs -0 dos2unix`. Or let npubuild clone it, with source="
    zh: "转换该检出：`git ls-files -z --recurse-submodules | xargs -0 dos2unix`。也可用 source= 改由 npubuild 克隆。"

- id: symlinks-flattened
  match: [":1:1: error: expected * before '.' token", ":1:1: error: expected * before '/' token"]
  cause: {en: A symbolic link was checked out as a text file that holds its target., zh: 符号链接被检出成了只含目标路径的文本文件。}
  fix:
    en: "Clone it again on Linux with `git -c core.symlinks=true clone`. Or let npubuild clone it, with source="
    zh: "在 Linux 上用 `git -c core.symlinks=true clone` 重新克隆。也可用 source= 改由 npubuild 克隆。"

- id: cmake4-policy
  match: Compatibility with CMake < 3.5 has been removed
  cause: {en: CMake 4 refuses a bundled project's old cmake_minimum_required., zh: CMake 4 不再接受内置项目中过旧的 cmake_minimum_required。}
  fix:
    en: "Run `export CMAKE_POLICY_VERSION_MINIMUM=3.5`, or use CMake 3. With npubuild: cmake=build"
    zh: "执行 `export CMAKE_POLICY_VERSION_MINIMUM=3.5`，或改用 CMake 3。使用 npubuild 时：cmake=build"

- id: no-cxx-compiler
  match: [No CMAKE_CXX_COMPILER could be found, No CMAKE_C_COMPILER could be found, CMAKE_CXX_COMPILER not set, [The CXX compiler identification is unknown, is not a full path], "Could not find compiler set in environment variable CXX", "error*g++: command not found", "error*cannot execute 'cc1plus'", "error trying to exec 'cc1plus'", "make*++: command not found", "make*++: No such file", ["++: command not found", "error"], "no acceptable C compiler found", "command 'g++' failed: No such file"]
  unless: ["ignored"]
  cause: {en: No C++ compiler was found., zh: 没有找到 C++ 编译器。}
  fix:
    en: "Run `dnf install gcc-c++`, or `apt install g++`. With npubuild: npubuild forget system && npubuild build_torch_npu packages=install"
    zh: "执行 `dnf install gcc-c++` 或 `apt install g++`。使用 npubuild 时：npubuild forget system && npubuild build_torch_npu packages=install"

- id: gcc-too-old
  match: ["'filesystem' file not found", "fatal error: filesystem: No such file", "fatal error: optional: No such file", "fatal error: string_view: No such file", "error: unrecognized command*option*-std=*++", "too old version of GCC", "error*GCC version must be", "error*requires GCC", "error*C++17 or later compatible compiler", "error*You need C++17", "requires the language dialect \"CXX"]
  cause: {en: The compiler is too old for these sources., zh: 编译器版本过低。}
  fix:
    en: "Use a newer GCC: 11.2 for torch 2.7, and 13.3 from 2.8 on. With npubuild: gcc=build"
    zh: "改用较新的 GCC：torch 2.7 用 11.2，2.8 起用 13.3。使用 npubuild 时：gcc=build"

- id: gcc-too-new
  match: ["error: 'clock_gettime' was not declared", "error: 'CLOCK_MONOTONIC*' was not declared", "note: 'uint*_t' is defined in header '<cstdint>'", "错误：'clock_gettime'"]
  cause: {en: The sources count on an include that a newer GCC's libstdc++ has dropped., zh: 源码依赖的间接包含在较新 GCC 的 libstdc++ 中已被去掉。}
  fix:
    en: "Add the missing #include (<ctime> or <cstdint>), or use the release's own GCC. With npubuild: gcc=build"
    zh: "补上缺少的 #include（<ctime> 或 <cstdint>），或改用该版本配套的 GCC。使用 npubuild 时：gcc=build"

- id: binutils-too-old
  match: ["Error: unknown architectural extension", "Error: unknown architecture `armv", "Error: unrecognized option -march=", "Error: no such instruction: `v", "as: unrecognized option '-", "Error: unknown pseudo-op: `.", "unknown type [0x13] section `.relr.dyn'", "unable to initialize decompress status for section"]
  cause: {en: The assembler or the linker (binutils) is older than the compiler needs., zh: 汇编器或链接器（binutils）比编译器所需的旧。}
  fix:
    en: "Put a newer binutils first on PATH: 2.34 or later for i8mm and bf16. `as --version` shows the one in use."
    zh: "把较新的 binutils 放到 PATH 最前面：i8mm 和 bf16 需要 2.34 或更高。`as --version` 可查看当前版本。"

- id: wheel-wrong-python
  match: is not a supported wheel on this platform
  cause: {en: The wheel is for another Python version or architecture., zh: 该 wheel 适用于其他 Python 版本或架构。}
  fix:
    en: "Take the wheel whose name has your Python (such as cp311) and the output of `uname -m`. With npubuild: python=PATH install_into=PATH"
    zh: "请选用文件名与你的 Python（如 cp311）及 `uname -m` 一致的 wheel。使用 npubuild 时：python=PATH install_into=PATH"

- id: name-not-utf8
  match: ["'utf-8' codec can't encode character*: surrogates not allowed"]
  cause:
    en: A file's name is not in UTF-8. It may be in GBK. A wheel cannot hold such a name.
    zh: 某个文件名不是 UTF-8 编码（可能是 GBK），wheel 无法保存这样的文件名。
  fix:
    en: "Rename the file. This lists such files: `find . | LC_ALL=C.UTF-8 grep -axv '.*'`"
    zh: "请重命名该文件。这条命令可以列出这类文件：`find . | LC_ALL=C.UTF-8 grep -axv '.*'`"
