name: torch_npu
doc: The wheel of torch_npu
when: settings.wheel == build
needs: [gcc, cmake, python]
after: [clone]

settings:
  build_type:
    help: >-
      `release`; `release_with_debug`, whose debug information is in separate files; `debug`;
      or `dev`: to work on it. That compiles only what a change can affect, without optimising, and is not reproducible.
    choices: [release, release_with_debug, debug, dev]
    default: release
  debug_files:
    help: .cpp files to compile with -O0 -g, by name or by a path that may have `*`.
    type: list
  torchair: {help: Build torchair (graph mode)., type: bool, default: true}
  rpc: {help: Build the RPC framework., type: bool, default: true}
  pch: {help: Precompile the headers that files share., type: bool, default: true, decides: nothing}
  ccache: {help: "Keep objects, generated code, torchair and the wheel in the cache.", type: bool, default: true, decides: nothing}
  ccache_remote:
    help: A team's object store, such as redis://HOST:6379.
    pattern: '(redis|redis\+unix|https?|file):\S+'
    decides: nothing
  distcc:
    help: distcc workers, each HOST[:PORT][/JOBS].
    type: list
    pattern: '[\w.-]+(:\d+)?(/\d+)?'
    decides: nothing

vars:
  wheel: "{{ torch_npu.packed_wheel or torch_npu.built_wheel }}"
  sha256: "{{ torch_npu.packed_sha256 or torch_npu.built_sha256 }}"

checks:
  # Precompiled headers are not counted: they take at most a third of what is free, and are made only if they fit.
  disk: 3
  memory: 5
  paths: ["{{ work }}"]
  ccache_remote: [{when: settings.ccache, then: "{{ settings.ccache_remote }}"}]

steps:
  - name: tag
    doc: Try the manylinux tag on a tiny wheel
    when: settings.manylinux
    needs: [hand_over:auditwheel]
    folder: tag
    fresh_on: "*"
    script:
      - hand_over/try_tag.py
      - --manylinux={{ settings.manylinux }}
      - --arch={{ host.arch }}
      - --python={{ python.exe }}
      - "{{ hand_over.wheel_files }}"

  - name: clang
    doc: Find a Clang that fits torch and GCC
    when: system.wants_clang
    needs: []
    after: [system]
    folder: clang
    fresh_on: "*"
    depends_on: ["{{ python.torch }}", "{{ settings.branch }}"]
    script: [torch_npu/find_clang.py, "--clang={{ settings.clang }}", "--venv={{ python.venv }}", "--sources={{ clone.tree }}"]
    publishes: [clang, clang_id]

  - name: bisheng
    doc: Give the build CANN's kernel compiler
    when: [clone.uses_bisheng, host.bisheng]
    needs: []
    folder: bisheng
    script: [torch_npu/use_bisheng.py, "{{ host.bisheng }}", "--env={{ host.cann_env }}", "--chip={{ host.chip }}", "{{ host.bisheng_headers }}"]
    publishes: [bisheng, bisheng_id]

  - name: build
    doc: Run ci/build.sh, or what an edit needs
    needs: []
    after: [tag]
    dir: "{{ clone.tree }}"
    folder: "{{ clone.tree }}/build"
    # With another one of these, few objects would serve again.
    fresh_on:
      - needs.gcc:*
      - needs.cmake:*
      - python.torch
      - python.base
      - env.*
      - settings.branch
      - settings.torchair
      - settings.rpc
      - settings.upstream_args
      - torch_npu.bisheng_id
    # A file needs up to 1.5 GiB. The five largest start first, and need 12.8 together.
    heavy: {gib_per_job: 1.5, gib_reserved: 5.3}
    tree: {path: "{{ clone.tree }}"}
    env:
      PYTHONHASHSEED: 0
      SOURCE_DATE_EPOCH: "{{ clone.epoch }}"
      TORCH_DEVICE_BACKEND_AUTOLOAD: 0
      DEBUG: [{when: settings.build_type == debug, then: 1}]
      REL_WITH_DEB_INFO: [{when: settings.build_type == release_with_debug, then: 1}]
      BUILD_WITHOUT_SHA: [{when: settings.local_version, then: 1}]
      # Python's own link line may carry an absolute RPATH.
      LDSHARED: gcc -shared
      LDCXXSHARED: g++ -shared
      BISHENG: "{{ torch_npu.bisheng }}"
      ASCEND_HOME_PATH: [{when: torch_npu.bisheng, then: "{{ host.cann_home }}"}]
      CCACHE_REMOTE_STORAGE: "{{ settings.ccache_remote }}"
    depends_on:
      - ["{{ settings.branch }}", "{{ clone.commit }}", "{{ torch_npu.bisheng_id }}"]
      - ["{{ python.base }}", "{{ python.torch }}", "{{ python.contents }}"]
    script:
      - torch_npu/build_wheel.py
      - --work={{ work }}
      - --python={{ python.version }}
      - --venv={{ python.venv }}
      - --gcc-home={{ gcc.home }}
      - --gcc-identity={{ gcc.identity }}
      - --cmake={{ cmake.program }}
      - --jobs={{ jobs }}
      - --distcc={{ settings.distcc }}
      - {when: settings.ccache, then: "--ccache={{ cache }}/ccache"}
      - {when: settings.ccache, then: "--stages={{ cache }}/stages"}
      - --debug-files={{ settings.debug_files }}
      - --local-version={{ settings.local_version }}
      - {when: settings.build_type == dev, then: --dev}
      - {when: torch_npu.clang, then: ["--clang={{ torch_npu.clang }}", "--clang-id={{ torch_npu.clang_id }}"]}
      - {when: settings.local_version or settings.manylinux, then: --release}
      - {when: settings.pch, then: --pch}
      - --upstream-args={{ settings.upstream_args }}
      - {when: clone.clang, then: "--only-clang={{ clone.clang }}"}
      - {when: not settings.torchair, then: --upstream=--disable_torchair}
      - {when: not settings.rpc, then: --upstream=--disable_rpc}
    publishes: [built_wheel, built_sha256, changes, changes_id]

  - name: pack
    doc: Put what dev has changed into a wheel
    when: [settings.build_type == dev, not host.files_only]
    needs: []
    folder: packed
    depends_on: ["{{ torch_npu.changes_id }}"]
    script:
      - torch_npu/pack_wheel.py
      - "{{ torch_npu.built_wheel }}"
      - --sha256={{ torch_npu.built_sha256 }}
      - --changes={{ torch_npu.changes }}
      - --epoch={{ clone.epoch }}
    publishes: [packed_wheel, packed_sha256]
