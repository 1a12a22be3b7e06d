# cmake -B build --toolchain "$(omppd cmake-toolchain)" -DOMPPD_TARGETS=nvptx:sm_80@cpu
# cmake --build build && build/width
cmake_minimum_required(VERSION 3.21)
project(width C CXX)
find_package(OpenMP REQUIRED)

add_library(report report.c)
target_link_libraries(report PUBLIC OpenMP::OpenMP_C)

add_executable(width main.cpp)
target_link_libraries(width report)
