cmake_minimum_required(VERSION 3.29)
project(hexkiln VERSION 0.1.0 LANGUAGES C CXX)

option(HEXKILN_BUILD_TESTS "Build the tests and benchmarks" ON)
set(HEXKILN_SANITIZE "" CACHE STRING "Sanitizers for host code, as given to -fsanitize=")

include(cmake/Targets.cmake)
include(cmake/Skel.cmake)
include(cmake/SharedLibrary.cmake)

# A layer may use only those before it; tools/check_layers.py holds the exact rules.
set(HEXKILN_LAYERS base target fastrpc idl isa protocol skel emulator jit kernels graph compiler
                   driver benchmark runtime ep host doctor cli)
foreach(layer IN LISTS HEXKILN_LAYERS)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(python)

if(HEXKILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
