# The tests of this layer drive the command, from pytest. These files are the fuzzer's seeds.
set(sample ${CMAKE_CURRENT_SOURCE_DIR}/sample.c)
set(compile ${CMAKE_C_COMPILER} --no-default-config -shared -nostdlib -fuse-ld=lld ${sample})
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/dlc.metadata "converter-version=1.51.0\n")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/versions "V_1.0 { global: *; };\n")
add_custom_command(
  OUTPUT sample.so sample.dll sample.dlc
  COMMAND ${compile} --target=aarch64-linux-gnu -Wl,--version-script=versions,-soname,libx.so -o sample.so
  COMMAND ${compile} --target=aarch64-pc-windows-msvc -Wl,/noentry,/export:Build -o sample.dll
  COMMAND ${CMAKE_COMMAND} -E tar cf sample.dlc --format=zip dlc.metadata
  DEPENDS ${sample})
add_custom_target(doctor_samples DEPENDS sample.so sample.dll sample.dlc)

hexkiln_test(explain SOURCES explain_test.cc USES hexkiln_doctor)

# For the probe's tests. It stays loaded, so that its fault at exit comes at exit.
add_library(mock_plugin MODULE mock_plugin.cc)
target_link_libraries(mock_plugin PRIVATE onnxruntime_headers)
target_link_options(mock_plugin PRIVATE LINKER:-z,nodelete)
set_target_properties(mock_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
