add_library(hexkiln_emulator_rig STATIC rig.cc)
target_link_libraries(hexkiln_emulator_rig PUBLIC hexkiln_emulator hexkiln_test_support)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
