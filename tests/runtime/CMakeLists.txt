add_library(other_driver MODULE other_driver.c)
target_include_directories(other_driver PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(other_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

hexkiln_test(runtime USES hexkiln_graph hexkiln_runtime NEEDS hexkiln_driver_entry other_driver)
