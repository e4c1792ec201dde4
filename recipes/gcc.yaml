name: gcc
doc: The compiler that the release asks for
when: settings.wheel == build

settings:
  gcc:
    help: "`build` GCC, use the `system` one, or use the one in a prefix."
    choices: [build, system]
    may_be_path: true
    default: build
  gcc_url:
    help: Another GCC source archive, as a URL or a path. Needs gcc_sha256.
    may_be_path: true
    decides: nothing
  gcc_sha256:
    help: The sha256 of that archive.
    pattern: "[0-9a-f]{64}"
  quarantine:
    help: Move GCC's broken copy of sys/mount.h aside; false puts it back.
    type: bool
    default: true

vars:
  prefix: "{{ work }}/prefix"
  file: gcc/gcc-{{ release.gcc }}/gcc-{{ release.gcc }}.tar.gz
  official_urls:
    - https://repo.huaweicloud.com/gnu/{{ gcc.file }}
    - https://mirrors.tuna.tsinghua.edu.cn/gnu/{{ gcc.file }}
    - https://mirrors.cloud.tencent.com/gnu/{{ gcc.file }}
    - https://ftp.gnu.org/gnu/{{ gcc.file }}

checks:
  compiler:
  disk: [{when: settings.gcc == build, then: 2}]
  paths: [{when: settings.gcc == build, then: "{{ work }}"}]

artifact: {path: prefix, through: check}

exports:
  PATH: ["{{ gcc.bin }}"]
  LD_LIBRARY_PATH: ["{{ gcc.runtime }}"]
  CC: "{{ gcc.cc }}"
  CXX: "{{ gcc.cxx }}"

steps:
  - name: download
    doc: Fetch GCC's source
    when: &build settings.gcc == build
    download:
      urls: "{{ settings.gcc_url or gcc.official_urls }}"
      sha256: "{{ settings.gcc_sha256 or release.gcc_sha256 }}"

  - name: unpack
    doc: Unpack it
    when: *build
    unpack: {archive: "{{ gcc.archive }}", into: source}

  - name: configure
    doc: Configure C and C++, without libsanitizer
    when: *build
    after: [system]
    folder: build
    fresh_on: "*"
    # Without GCC's default -g, the build is smaller and quicker.
    env: {CFLAGS: -O2, CXXFLAGS: -O2, CFLAGS_FOR_TARGET: -O2, CXXFLAGS_FOR_TARGET: -O2}
    run: |
      ../source/configure --prefix={{ gcc.prefix }} --enable-languages=c,c++ --disable-bootstrap \
        --disable-libsanitizer --disable-multilib --disable-nls --with-system-zlib --without-isl
    outputs: build/Makefile

  - name: make
    doc: Compile GCC
    when: *build
    folder: build
    heavy: {gib_per_job: 0.5, gib_reserved: 1.5}
    run: make -j{{ jobs }} MAKEINFO=true

  - name: install
    doc: Install it into a private prefix
    when: *build
    folder: prefix
    fresh_on: "*"
    run: make -C ../build install-strip MAKEINFO=true
    outputs: prefix/bin/g++

  - name: check
    doc: Build and run a C++ program with it
    when: *build
    inspects: true
    script: [gcc/use_gcc.py, "{{ gcc.prefix }}", --check-only]

  - name: select
    doc: Choose the compiler and its libstdc++
    after: [system]
    inspects: true
    script: [gcc/use_gcc.py, "{{ settings.gcc }}", "--built={{ gcc.prefix }}"]
    publishes: [bin, cc, cxx, home, identity, runtime, version]

  - name: quarantine
    doc: Move include-fixed/sys/mount.h aside; compile
    inspects: true
    script:
      - gcc/quarantine.py
      - "{{ gcc.cc }}"
      - {when: settings.gcc == build, then: --ours}
      - {when: not settings.quarantine, then: --undo}
