# A stand-in for torch_npu's CMakeLists.txt, for real CMake and for the miniature one.
cmake_minimum_required(VERSION 3.18)

# Trap: find_program looks in the system's folders too, whatever PATH is.
find_program(CCACHE ccache)
if(NOT CCACHE STREQUAL CCACHE-NOTFOUND)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

project(torch_npu CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_SKIP_RPATH ON)

# Trap: a linker option among the compiler's makes it link when it precompiles a header without -c.
add_compile_options(-Wl,-z,relro)

# Trap: only the checkout is mapped, and the commit is on every file's command line.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_definitions(-DPYTORCH_NPU_VERSION="${TORCH_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/third_party/op-plugin ${PYTORCH_INSTALL_DIR}/include)

# Trap: a new file needs a new configure.
file(GLOB SOURCES torch_npu/csrc/*/*.cpp torch_npu/csrc/aten/ops/op_api/*.cpp third_party/op-plugin/op_plugin/ops/*.cpp)
if(DEFINED BUILD_LIBTORCH)
  file(GLOB FOR_LIBTORCH torch_npu/csrc/libs/init/*.cpp)
  add_definitions(-D_GLIBCXX_USE_CXX11_ABI=${GLIBCXX_USE_CXX11_ABI})
endif()
add_library(torch_npu SHARED ${SOURCES} ${FOR_LIBTORCH})
target_link_libraries(torch_npu ${PROJECT_SOURCE_DIR}/third_party/acl/libs/libhccl.so ${TORCH_LIBRARIES})

add_custom_target(dvm ALL COMMAND make -C ${PROJECT_SOURCE_DIR}/third_party/dvm/dvm libdvm.a)
add_dependencies(torch_npu dvm)

# Trap: the switches are tested with DEFINED, and the cache keeps them.
if(DEFINED BUILD_TORCHAIR)
  add_custom_target(torchair ALL COMMAND bash ${PROJECT_SOURCE_DIR}/third_party/torchair/torchair/build.sh ${TORCHAIR_INSTALL_PREFIX})
  add_dependencies(torch_npu torchair)
endif()
if(DEFINED BUILD_TENSORPIPE)
  add_custom_target(tensorpipe ALL COMMAND bash ${PROJECT_SOURCE_DIR}/third_party/Tensorpipe/build.sh ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
