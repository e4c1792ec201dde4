# The other branches of the miniature torch_npu: one for each shape that upstream's branches have.
# Each is the default branch with files written, moved or deleted, and with texts replaced.

v2.1.0-5.0.rc3:
  torch: 2.1.0
  delete: [version.txt, third_party/acl_src]
  submodules: {third_party/Tensorpipe: "", third_party/dvm/dvm: ""}
  move:
    torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp: torch_npu/csrc/aten/ops/op_api/TensorFactoriesOpApi.cpp
    torchnpugen: codegen
  write: {requirements.txt: "pyyaml\nwheel\n"}
  replace:
    - [setup.py, "\n\ndef run(", "VERSION = '2.1.0.rc1'\n\n\ndef run("]
    - [setup.py, '(ROOT / "version.txt").read_text().strip()', VERSION]
    - &all_cpus [setup.py, 'os.environ.get("MAX_JOBS", os.cpu_count())', "640"]
    - [setup.py, '        ("BUILD_TENSORPIPE", "DISABLE_RPC_FRAMEWORK", "Tensorpipe"),', ""]
    - [ci/build.sh, "        --disable_rpc) export DISABLE_RPC_FRAMEWORK=TRUE ;;\n", ""]
    - [generate_code.sh, torchnpugen, codegen]
    - [CMakeLists.txt, "add_custom_target(dvm ", "# add_custom_target(dvm "]
    - [CMakeLists.txt, "add_dependencies(torch_npu dvm)\n", ""]
    - &make_functions
      - CMakeLists.txt
      - "project(torch_npu CXX)\n"
      - |
        # As in CMake 3.18, whose rules have the source as `$<`.
        set(CMAKE_DEPENDS_USE_COMPILER FALSE)
        project(torch_npu CXX)
        # Trap: make works these out for each file, so compile_commands.json does not have their values.
        set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -D__FILENAME__='\"$(notdir $<)\"' -Wno-builtin-macro-redefined -D__FILE__='\"$(patsubst $(realpath ${PROJECT_SOURCE_DIR})/%,%,$(abspath $<))\"'")
    # Trap: where the object of `_C` lies differs between branches.
    - &object_elsewhere [setup.py, build/temp/bindings.o, build/torch_npu/csrc/bindings.o]

v2.3.1-6.0.0:
  torch: 2.3.1
  write:
    requirements.txt: "pyyaml\nwheel\n"
    version.txt: "2.3.1.post5\n"
    torch_npu/_op_plugin_docs.py: "# Trap: generate_code.sh replaces this tracked file.\n"
  replace:
    - *all_cpus
    - *make_functions
    - *object_elsewhere
    - [generate_code.sh, "$1 ", "echo 'DOCS = 1' > torch_npu/_op_plugin_docs.py\n$1 "]

v2.7.1-7.3.0:
  torch: 2.7.1
  write: {version.txt: "2.7.1.post3\n"}
  replace:
    - *make_functions
    - *object_elsewhere
    - &linked_by_path
      - CMakeLists.txt
      - add_custom_target(tensorpipe ALL
      - |-
        add_library(tensorpipe SHARED third_party/Tensorpipe/tensorpipe/pipe.cpp)
          # Trap: it is linked by its path, so CMake does not know that torch_npu needs it.
          target_link_libraries(torch_npu -Wl,--as-needed ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libtensorpipe.so)
          add_custom_target(tensorpipe_uv ALL
    - &tensorpipe_last
      - CMakeLists.txt
      - "build.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})\n"
      - |
        build.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
          # In the order of what CMake knows, it comes after torch_npu. Upstream's make is only ever saved by time.
          add_custom_target(tensorpipe_ready ALL COMMAND true)
          add_dependencies(tensorpipe_ready tensorpipe_uv)
          add_dependencies(tensorpipe tensorpipe_ready)

v2.7.1-26.1.0:
  torch: 2.7.1
  delete: &own_acl [third_party/acl_src]
  submodules: &acl_src {third_party/acl_src/runtime: runtime}
  write: {version.txt: "2.7.1.post10\n"}
  replace:
    - *linked_by_path
    - *tensorpipe_last
    - [setup.py, "ROOT = ", "os.environ.setdefault(\"WITH_DVM_OPERATORS\", \"1\")\nROOT = "]
    - - CMakeLists.txt
      - add_library(torch_npu SHARED
      - |-
        # Trap: setup.py sets this variable, and CMake's cache does not keep it.
        if(DEFINED ENV{WITH_DVM_OPERATORS})
          file(GLOB FOR_DVM third_party/op-plugin/op_plugin/ops/dvm/*.cpp)
        endif()
        add_library(torch_npu SHARED ${FOR_DVM}
    - &reads_atb
      - generate_code.sh
      - $1
      - |-
        # Trap: a shipped header is generated from .cpp files.
        sed 's/ {.*/;/' third_party/op-plugin/op_plugin/ops/atb/*.cpp > torch_npu/csrc/aten/AtbOpsInterface.h
        $1
    - &copy_headers
      - generate_code.sh
      - "bash third_party"
      - |-
        set -e
        # Trap: a source that is gone is skipped without a word.
        mkdir -p third_party/acl/inc/acl
        cp third_party/acl_src/runtime/*.h third_party/acl/inc/acl 2> /dev/null || true
        bash third_party
    - &use_headers [third_party/acl/libs/build_stub.sh, "gcc -fPIC", "gcc -include ../inc/acl/acl.h -fPIC"]
    - &cmake_builds [setup.py, 'run("make", "-j",', 'run(cmake, "--build", ".", "--", "-j",']

v2.10.0-26.1.0:
  torch: 2.10.0
  delete: *own_acl
  submodules: *acl_src
  write: {version.txt: "2.10.0.post6\n"}
  replace:
    - [requirements.txt, 2.7.1, 2.10.0]
    - *copy_headers
    - *use_headers
    - *cmake_builds
    - *object_elsewhere
    - *reads_atb
    - *linked_by_path
    - *tensorpipe_last

v2.12.0-26.1.0:
  torch: 2.12.0
  delete: *own_acl
  submodules: *acl_src
  write: {version.txt: "2.12.0.post2\n"}
  replace:
    - [requirements.txt, 2.7.1, 2.12.0]
    - *copy_headers
    - *use_headers
    - *cmake_builds
    - *object_elsewhere
    - *reads_atb
    - *linked_by_path
    - *tensorpipe_last
    - [ci/build.sh, "        *) ", "        --torch=*) echo ${word#*=} > version.txt ;;  # Trap: a tracked file.\n        *) "]

master:
  torch: 2.13.0
  delete: *own_acl
  submodules: *acl_src
  write: {version.txt: "# One of these is built.\n2.13.0\n2.14.0\n2.15.0\n"}
  replace:
    - [requirements.txt, whl/cpu, whl/nightly/cpu]
    - [requirements.txt, 2.7.1, 2.14.0.dev20260719+cpu]
    - *copy_headers
    - *use_headers
    - *cmake_builds
    - *object_elsewhere
    - *reads_atb
    - *linked_by_path
    - *tensorpipe_last
    - [ci/build.sh, "        *) ", "        --torch=*) export TORCH_VERSION=${word#*=} ;;\n        *) "]
    - [setup.py, '(ROOT / "version.txt").read_text().strip()', 'os.environ.get("TORCH_VERSION", "0.dev0")']
    - [CMakeLists.txt, "add_library(torch_npu SHARED ", "set(CMAKE_POSITION_INDEPENDENT_CODE ON)\nadd_library(torch_npu_objs OBJECT "]
    - [CMakeLists.txt, "target_link_libraries(torch_npu ", "add_library(torch_npu SHARED $<TARGET_OBJECTS:torch_npu_objs>)\ntarget_link_libraries(torch_npu "]
