name: build_libtorch_npu
doc: torch_npu for C++ programs, as an archive
needs: [gcc, cmake, python]
after: [clone]

checks:
  disk: [3, {when: settings.pch, then: 7}]
  memory: 3
  paths: ["{{ work }}"]
  required:
    - when: settings.wheel == published
      problem: libtorch_npu is not published, so it must be built from the sources
      fix: Pass wheel=build.

product: "{{ build_libtorch_npu.archive }}"

steps:
  - name: build
    doc: Run build_libtorch_npu.py in a copy of its own
    folder: tree
    heavy: {gib_per_job: 1, gib_reserved: 4}
    tree: {path: "{{ clone.tree }}"}
    env:
      PYTHONHASHSEED: 0
      SOURCE_DATE_EPOCH: "{{ clone.epoch }}"
      TORCH_DEVICE_BACKEND_AUTOLOAD: 0
      DEBUG: [{when: settings.build_type == debug, then: 1}]
      REL_WITH_DEB_INFO: [{when: settings.build_type == release_with_debug, then: 1}]
    depends_on: ["{{ clone.commit }}", "{{ python.torch }}"]
    script:
      - torch_npu/build_libtorch.py
      - --sources={{ clone.tree }}
      - --dist={{ dist }}
      - --work={{ work }}
      - --venv={{ python.venv }}
      - --gcc-home={{ gcc.home }}
      - --gcc-identity={{ gcc.identity }}
      - --cmake={{ cmake.program }}
      - --jobs={{ jobs }}
      - --distcc={{ settings.distcc }}
      - {when: settings.ccache, then: "--ccache={{ cache }}/ccache"}
      - {when: settings.pch, then: --pch}
    publishes: [archive, sha256, abi]

  - name: check
    doc: Build a small CMake project against the archive
    check: true
    folder: check
    fresh_on: "*"
    run: |
      tar -xf {{ build_libtorch_npu.archive }}
      torch=$(echo {{ python.venv }}/lib/python*/site-packages/torch)
      abi=$(TORCH_DEVICE_BACKEND_AUTOLOAD=0 python -c "import torch; print(int(torch.compiled_with_cxx11_abi()))")
      cmake {{ here }}/build_libtorch_npu/example -DCMAKE_BUILD_TYPE=Release -DTORCH_FOLDER="$torch" -DTORCH_ABI="$abi" \
        -DTorch_npu_DIR="$PWD/libtorch_npu/share/cmake/Torch_npu"
      make
      echo "note=it links with _GLIBCXX_USE_CXX11_ABI=$abi, as torch does; the program was not run" >> "$STEP_OUTPUT"
    inputs: "{{ here }}/build_libtorch_npu/example"

summary:
  - ""
  - "Archive: {{ build_libtorch_npu.archive }}"
  - "Compile against it with -D_GLIBCXX_USE_CXX11_ABI={{ build_libtorch_npu.abi }}."
  - {when: clone.applied, then: "It holds these patches: {{ clone.applied }}. For none, pass patches=none."}
