hexkiln_shared_library(runtime FILE hexkiln EXPORTS Hexkiln* USES hexkiln_base)

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/hexkiln/*.h)
foreach(file IN LISTS headers ITEMS ../graph/graph.fbs)
  cmake_path(GET file FILENAME name)
  configure_file(${file} ${PROJECT_BINARY_DIR}/include/hexkiln/${name} COPYONLY)
endforeach()
