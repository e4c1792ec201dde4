# Links to libtorch_npu with torch's own C++ ABI. That fails if the library was built with the other one.
cmake_minimum_required(VERSION 3.18)
project(example CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(Torch_npu REQUIRED)
add_definitions(-D_GLIBCXX_USE_CXX11_ABI=${TORCH_ABI})
include_directories(${TORCH_FOLDER}/include ${TORCH_FOLDER}/include/torch/csrc/api/include)
file(GLOB TORCH_LIBRARIES ${TORCH_FOLDER}/lib/libc10.so ${TORCH_FOLDER}/lib/libtorch_cpu.so)

add_executable(example main.cpp)
# CANN's libraries need not be on this machine.
target_link_libraries(example ${TORCH_NPU_LIBRARIES} ${TORCH_LIBRARIES} -Wl,--allow-shlib-undefined)
