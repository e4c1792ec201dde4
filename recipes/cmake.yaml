name: cmake
doc: CMake 3.18.4, built by that compiler
when: settings.wheel == build

settings:
  cmake:
    help: "`build` CMake, use the `system` one, or use the one in a prefix."
    choices: [build, system]
    may_be_path: true
    default: build
  cmake_url:
    help: Another CMake source archive, as a URL or a path.
    may_be_path: true
    decides: nothing
  cmake_sha256:
    help: The sha256 of CMake's source archive.
    pattern: "[0-9a-f]{64}"
    default: 597c61358e6a92ecbfad42a9b5321ddd801fc7e7eca08441307c9138382d4f77

vars:
  prefix: "{{ work }}/prefix"
  official_urls:
    - https://cmake.org/files/v3.18/cmake-3.18.4.tar.gz
    # Debian 11's source archive is the same file. Its mirrors are the only ones in China.
    - https://repo.huaweicloud.com/debian/pool/main/c/cmake/cmake_3.18.4.orig.tar.gz
    - https://mirrors.aliyun.com/debian-archive/debian/pool/main/c/cmake/cmake_3.18.4.orig.tar.gz
    - https://github.com/Kitware/CMake/releases/download/v3.18.4/cmake-3.18.4.tar.gz

checks:
  cmake:
  disk: [{when: settings.cmake == build, then: 0.5}]

artifact: {path: prefix, through: check}

exports:
  PATH: ["{{ cmake.bin }}"]

steps:
  - name: download
    doc: Fetch CMake's source
    when: &build settings.cmake == build
    download:
      urls: "{{ settings.cmake_url or cmake.official_urls }}"
      sha256: "{{ settings.cmake_sha256 }}"

  - name: unpack
    doc: Unpack it
    after: [gcc]  # only then is it known whether the cache has this CMake
    when: *build
    unpack: {archive: "{{ cmake.archive }}", into: source}

  - name: bootstrap
    doc: Configure it with OpenSSL
    when: *build
    needs: [unpack, gcc]
    folder: build
    fresh_on: "*"
    heavy: &memory {gib_per_job: 0.5}
    # Linked so, it runs wherever it is put, whichever libstdc++ the machine has.
    env: {LDFLAGS: -static-libstdc++ -static-libgcc}
    run: |
      ../source/bootstrap --prefix={{ cmake.prefix }} --parallel={{ jobs }} --no-qt-gui -- \
        -DCMAKE_USE_OPENSSL=ON -DBUILD_TESTING=OFF -DBUILD_CursesDialog=OFF
    outputs: build/Makefile

  - name: make
    doc: Compile CMake
    when: *build
    folder: build
    heavy: *memory
    run: make -j{{ jobs }}

  - name: install
    doc: Install it into a private prefix
    when: *build
    folder: prefix
    fresh_on: "*"
    run: make -C ../build install/strip
    outputs: prefix/bin/cmake

  - name: check
    doc: Check that it speaks TLS
    when: *build
    inspects: true
    script: [cmake/check_cmake_tls.py, "{{ cmake.prefix }}/bin/cmake"]

  - name: select
    doc: Choose the CMake to build with
    after: [system]
    inspects: true
    script: [cmake/use_cmake.py, "{{ settings.cmake }}", "--built={{ cmake.prefix }}"]
    publishes: [bin, program, version]
