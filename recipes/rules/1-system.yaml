# The machine, its package manager and the network. docs/recipes.md describes the format.
- id: disk-full
  match: [No space left on device, Disk quota exceeded, 设备上没有空间, more space on the * filesystem, "have enough free space in"]
  cause: {en: The disk is full., zh: 磁盘空间已满。}
  fix:
    en: "Free some space, or move to a larger disk. With npubuild: `npubuild cache --prune --all`, or workspace=DIR cache=DIR"
    zh: "清理空间，或改用更大的磁盘。使用 npubuild 时：`npubuild cache --prune --all`，或 workspace=DIR cache=DIR"

- id: compiler-oom
  match:
    - Killed signal terminated program
    - "internal compiler error: Killed"
    - virtual memory exhausted
    - out of memory allocating
    - "ld terminated with signal 9"
    - "unable to execute command: Killed"
    - "ld*: memory exhausted"
    - "ld*: final link failed*memory"
    - "cc1plus*Cannot allocate memory"
    - "LLVM ERROR: out of memory"
    - "make*.o] Killed"
    - "make*.o] Error 137"
    - 已杀死*cc1plus
    - 虚拟内存耗尽
  heal: halve_jobs
  cause: {en: The compiler ran out of memory., zh: 编译器内存不足。}
  fix:
    en: "Compile fewer files at once: MAX_JOBS=1 or make -j1; with npubuild, jobs=1. If that fails too, add swap or raise the memory limit: one file of torch_npu needs 5 GB."
    zh: "减少同时编译的文件数：MAX_JOBS=1 或 make -j1；使用 npubuild 时为 jobs=1。若仍失败，请增加 swap 或调高内存上限：torch_npu 最大的文件需要 5 GB。"

- id: dnf-repo-unreachable
  match:
    - Failed to download metadata for repo
    - Errors during downloading metadata for repository
    - Cannot download repomd.xml
    - Cannot find a valid baseurl for repo
    - Cannot retrieve repository metadata
    - Failed to synchronize cache for repo
    - "repomd.xml: [Errno"
    - Could not retrieve mirrorlist
    - "E: Failed to fetch"
    - 下载元数据失败
  heal: retry
  cause: {en: The package manager cannot reach its repository., zh: 包管理器无法访问软件源。}
  fix:
    en: Check DNS and https_proxy, and the addresses in /etc/yum.repos.d. If the packages are there already, pass packages=skip.
    zh: 检查 DNS、https_proxy 以及 /etc/yum.repos.d 中的地址。若软件包已装好，可加 packages=skip。

- id: dnf-no-match
  match: ["Error: Unable to find a match", "No match for argument", "^No package * available", "E: Unable to locate package", has no installation candidate, 未找到匹配的参数, 没有任何匹配]
  follows: [dnf-repo-unreachable]
  capture: '(?:argument|match): (\S+)|package (\S+)'
  cause: {en: No enabled repository has the package., zh: 已启用的软件源中没有这个软件包。}
  fix:
    en: "Correct the package's name, or enable the repository that has it: dnf --enablerepo='*' provides {name}"
    zh: "更正软件包名称，或启用提供它的软件源：dnf --enablerepo='*' provides {name}"

- id: dnf-release-mismatch
  match: [but none of the providers can be installed, "cannot install both * and ", problem with installed package, "nothing provides * needed by", conflicts with file from package]
  follows: [dnf-no-match]
  cause: {en: The repositories' packages conflict with the installed ones; usually they are for another release of the system., zh: 软件源中的包与已安装的包冲突，通常是软件源与系统版本不一致。}
  fix:
    en: Make the addresses in /etc/yum.repos.d name the release in /etc/os-release, then run `dnf clean all`.
    zh: 让 /etc/yum.repos.d 中的地址与 /etc/os-release 的版本一致，然后执行 `dnf clean all`。

- id: dnf-broken-by-environment
  match: ["No module named 'dnf'", "No module named 'libdnf'", No module named yum, "No module named 'hawkey'", "No module named 'apt_pkg'", Python modules required to run yum, "ImportError:*/librpm*", "ImportError:*/libdnf*"]
  cause: {en: The package manager is running on a Python or libraries other than the system's., zh: 包管理器使用了非系统自带的 Python 或库。}
  fix:
    en: Run it as `env -u LD_LIBRARY_PATH -u PYTHONPATH dnf ...`, as npubuild does. If it still fails, make /usr/bin/python3 the system's again.
    zh: 像 npubuild 一样用 `env -u LD_LIBRARY_PATH -u PYTHONPATH dnf ...` 运行。若仍失败，请把 /usr/bin/python3 恢复为系统自带的版本。

- id: apt-lock
  match: ["E: Could not get lock", Unable to acquire the dpkg frontend lock, Unable to lock the administration directory, "E: Unable to lock directory", 无法获得锁]
  cause: {en: Another process holds apt's lock., zh: apt 的锁被另一个进程占用。}
  fix: {en: Wait for it (often unattended-upgrades) to end; then run the same command., zh: 等待该进程（常为 unattended-upgrades）结束后，再次执行同一命令。}

- id: dpkg-interrupted
  match: dpkg was interrupted
  cause: {en: An earlier package installation was cut short., zh: 之前的软件包安装被中断。}
  fix: sudo dpkg --configure -a

- id: bzip2-missing
  match: ["bzip2: Cannot exec", "bzip2: command not found", "bzip2: not found", "bzip2*无法 exec", "bzip2：未找到命令"]
  cause: {en: bzip2 is not installed., zh: 没有安装 bzip2。}
  fix:
    en: "Run `dnf install bzip2`, or `apt install bzip2`. With npubuild: npubuild system packages=install extra_packages=bzip2"
    zh: "执行 `dnf install bzip2` 或 `apt install bzip2`。使用 npubuild 时：npubuild system packages=install extra_packages=bzip2"

- id: threads-refused
  match: ["can't start new thread", "blas_thread_init: pthread_create failed"]
  cause: {en: The container refuses new threads; an old seccomp profile does that to a new glibc., zh: 容器不允许创建线程；旧的 seccomp 配置遇到新版 glibc 时会这样。}
  fix: {en: "Upgrade the container runtime, or raise its limit on processes.", zh: 升级容器运行时，或调高其进程数上限。}

- id: git-transfer-cut
  match: ["RPC failed*curl", "RPC failed; result=", "RPC failed; HTTP 5", "fatal: early EOF", unexpected disconnect while reading, remote end hung up unexpectedly, index-pack failed, invalid index-pack output, "unable to access*Connection reset", "unable to access*Empty reply", "unable to access*TLS connection was non-properly terminated", "unable to access*too slow", "unable to access*returned error: 50", 过早的文件结束符, 远端意外挂断]
  unless: ["returned error: 40"]
  follows: [git-http-refused, too-many-requests, git-submodule-commit-missing, disk-full]
  heal: retry
  cause: {en: The connection dropped during a git transfer., zh: git 传输过程中连接中断。}
  fix:
    en: "Run the same command: finished repositories are kept. Or name a mirror: git_mirrors=FROM=TO"
    zh: "再次执行同一命令，已取得的仓库会保留。也可指定镜像：git_mirrors=FROM=TO"

- id: too-many-requests
  match: ["unable to access*returned error: 429", "RPC failed; HTTP 429", "无法访问*returned error: 429", "ERROR: HTTP error 429", ["could not download", "failed: *429 Client Error"]]
  heal: retry
  cause: {en: "The server is busy, or limits how often it may be asked.", zh: 服务器繁忙，或限制了请求频率。}
  fix:
    en: "Try again in a few minutes, or name a mirror: git_mirrors=FROM=TO or mirrors=URL"
    zh: "请几分钟后重试，或指定镜像：git_mirrors=FROM=TO 或 mirrors=URL"

- id: git-http-refused
  match: ["unable to access*returned error: 4", "RPC failed; HTTP 4", "无法访问*returned error: 4", "returned error: 403*while accessing"]
  follows: [too-many-requests]
  cause: {en: The git server refused the request., zh: git 服务器拒绝了请求。}
  fix:
    en: "Try later, or name a mirror: git_mirrors=https://gitee.com/=https://YOUR-MIRROR/"
    zh: "稍后重试，或指定镜像：git_mirrors=https://gitee.com/=https://YOUR-MIRROR/"

- id: git-submodule-needs-login
  match: [could not read Username for, could not read Password for, "fatal: Authentication failed for", "Permission denied (publickey", "HTTP Basic: Access denied"]
  cause: {en: "A repository asks for a login: it is private, or has moved.", zh: 某个仓库要求登录：它是私有的，或已迁移。}
  fix:
    en: Point it at a public copy with git_mirrors=FROM=TO, or put the login in ~/.netrc.
    zh: 用 git_mirrors=FROM=TO 指向公开的副本，或把登录信息写入 ~/.netrc。

- id: git-submodule-commit-missing
  match: [not our ref, Direct fetching of that commit failed, "Fetched in submodule path*did not contain", "fatal: reference is not a tree", request for unadvertised object, Unable to find current revision in submodule]
  follows: [git-submodule-needs-login, git-http-refused]
  cause: {en: The server does not have the pinned commit., zh: 服务器上没有所固定的提交。}
  fix:
    en: Name a mirror that has it with git_mirrors=FROM=TO, or move on with `npubuild update`. In a checkout of your own, delete the submodule's folder under .git/modules and fetch again.
    zh: 用 git_mirrors=FROM=TO 指定含有该提交的镜像，或执行 `npubuild update`。若是自己的检出，请删除 .git/modules 下对应的目录后重新获取。

- id: git-dubious-ownership
  match: [detected dubious ownership, "fatal: unsafe repository", 可疑的仓库所有权]
  capture: "'(/[^']+)'"
  cause: {en: The checkout belongs to another user., zh: 该检出目录属于另一个用户。}
  fix:
    en: "Run `git config --global --add safe.directory {name}`, and the same for each submodule's folder. Or build it with source=, which needs neither."
    zh: "执行 `git config --global --add safe.directory {name}`，并对每个子模块的目录同样执行一次。或者用 source= 构建，则无需这样做。"

- id: pip-untrusted-host
  match: ["is not a trusted or secure host and is being ignored"]
  absent: [Successfully installed, Successfully downloaded]
  capture: 'located at (?P<name>[\w.-]+)'
  cause: {en: "pip ignores an index with a plain http:// address unless its host is trusted.", zh: "对于 http:// 开头的索引，除非其主机被标记为可信，否则 pip 会忽略它。"}
  fix:
    en: "Run `pip config set global.trusted-host {name}`. npubuild trusts an index that you give as pip_index=URL."
    zh: "执行 `pip config set global.trusted-host {name}`。用 pip_index=URL 指定的源，npubuild 会直接信任。"

- id: pip-tls-verify
  match: [CERTIFICATE_VERIFY_FAILED, problem confirming the ssl certificate, SSL certificate problem, server certificate verification failed]
  cause: {en: The server's TLS certificate is not trusted., zh: 服务器的 TLS 证书未通过验证。}
  fix:
    en: "Check the clock. Behind a proxy: export SSL_CERT_FILE=CA.pem PIP_CERT=CA.pem GIT_SSL_CAINFO=CA.pem. Or name another index with pip_index=URL."
    zh: "检查系统时间。若经过代理：export SSL_CERT_FILE=CA.pem PIP_CERT=CA.pem GIT_SSL_CAINFO=CA.pem。也可用 pip_index=URL 换源。"

- id: pip-index-unreachable
  match:
    - ["after connection broken by", No matching distribution found]
    - "pip*ReadTimeoutError"
    - "pip*IncompleteRead"
    - "pip*ProtocolError"
    - "error: incomplete-download"
  unless: [SSLError]
  follows: [pip-tls-verify]
  heal: retry
  cause: {en: pip's index does not answer., zh: pip 源没有响应。}
  fix:
    en: "Use a mirror: pip install -i https://repo.huaweicloud.com/repository/pypi/simple ... With npubuild: pip_index=https://repo.huaweicloud.com/repository/pypi/simple"
    zh: "改用镜像源：pip install -i https://repo.huaweicloud.com/repository/pypi/simple ...。使用 npubuild 时：pip_index=https://repo.huaweicloud.com/repository/pypi/simple"

- id: pip-no-distribution
  match: [No matching distribution found for, Could not find a version that satisfies the requirement, "Because there is no version of *==", "Because there are no versions of", "was not found in the package registry", "has no wheels with a matching"]
  follows: [pip-tls-verify, pip-untrusted-host, pip-index-unreachable, torch-cpu-index-missing]
  cause: {en: The index has no wheel of this package for this Python and architecture., zh: pip 源中没有适用于当前 Python 和架构的 wheel。}
  fix:
    en: "Check the package's name and version, then try another index (pip install -i URL) or another Python. With npubuild: pip_index=URL, torch_index=URL or python=3.11."
    zh: "先核对包名和版本，再换一个源（pip install -i URL）或换一个 Python。使用 npubuild 时：pip_index=URL、torch_index=URL 或 python=3.11。"

  variants:
    - match: ["found for triton*ascend", "no version of triton*ascend", "found for torch*npu==*dev", "no version of torch*npu==*dev"]
      fix:
        en: "Huawei's Ascend index has it. Give pip or uv: --extra-index-url https://mirrors.huaweicloud.com/ascend/repos/pypi"
        zh: "该包在华为昇腾的源中。请给 pip 或 uv 加上：--extra-index-url https://mirrors.huaweicloud.com/ascend/repos/pypi"
- id: torch-cpu-index-missing
  match:
    - "No matching distribution found for torch==*+cpu"
    - "satisfies the requirement torch==*+cpu"
    - "no version of torch==*+cpu"
    - ["depends on torch==*+cpu", " torch=="]
    - "ERROR: Cannot install torch*npu==* and torch>=*conflicting dependencies"
  # With two versions of torch asked for, another index would not help.
  only_if: '(?s)\A(?=.*?torch==([\d.]+)\+cpu)(?!.*torch==(?!\1(?!\d|\.\d))\d)|npu==(\d+\.\d+\.\d+)\S* and torch>=\2 '
  follows: [pip-tls-verify, pip-untrusted-host, pip-index-unreachable]
  cause: {en: "On x86_64, torch_npu needs torch's +cpu build, which pip's usual index lacks.", zh: 在 x86_64 上，torch_npu 需要 torch 的 +cpu 版本，而 pip 的默认源中没有。}
  fix:
    en: "Give pip --extra-index-url https://download.pytorch.org/whl/cpu. For npubuild, name a mirror of that with torch_index=URL."
    zh: "给 pip 加上 --extra-index-url https://download.pytorch.org/whl/cpu。对 npubuild，可用 torch_index=URL 指定它的镜像。"

- id: pip-torch-pins-conflict
  match:
    - ["The conflict is caused by", " depends on torch=="]
    - ["ResolutionImpossible", " depends on torch=="]
    - ["No solution found when resolving", " depends on torch=="]
    - "ERROR: Cannot install*torch*npu*torch==*conflicting dependencies"
    - "ERROR: Cannot install*torch==*torch*npu*conflicting dependencies"
  follows: [torch-cpu-index-missing]
  cause: {en: Two of the packages ask for different versions of torch., zh: 两个包要求的 torch 版本不同。}
  fix:
    en: Install the other package first, and the one for Ascend in a second command. torch must end at the version that torch_npu is for.
    zh: 先安装另一个包，再用第二条命令安装昇腾相关的包。最终 torch 必须是 torch_npu 对应的版本。

- id: network-fault
  match:
    - "fatal: unable to access*Could not resolve"
    - "fatal: unable to access*connect"
    - "fatal: unable to access*timed out"
    - ["could not download", "failed: *Max retries exceeded"]
    - ["could not download", "failed: *timed out"]
    - ["could not download", "failed: *Connection"]
    - ["could not download", "failed: *Server Error"]
  weak: true
  heal: retry
  cause: {en: A server did not answer., zh: 服务器没有响应。}
  fix:
    en: Set https_proxy, or name a mirror with mirrors=URL or git_mirrors=FROM=TO. `npubuild doctor --network` tries them all.
    zh: 设置 https_proxy，或用 mirrors=URL、git_mirrors=FROM=TO 指定镜像。`npubuild doctor --network` 会逐个测试。
