# hexkiln_shared_library(<name> FILE <stem> EXPORTS <pattern>... [SOURCES <file>...] [USES <library>...])
# Declares hexkiln_<name> as lib/lib<stem>.so, a part of the product that exports nothing else.
function(hexkiln_shared_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" FILE "EXPORTS;SOURCES;USES")
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  set(target hexkiln_${name})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${arg_EXPORTS}; local: *; };\n")

  add_library(${target} SHARED ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE hexkiln_settings ${arg_USES})
  target_precompile_headers(${target} REUSE_FROM hexkiln_pch)
  # Never unloaded: other threads may still hold its thread-local data.
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_FILE} LINK_DEPENDS ${script}
                                             DEFINE_SYMBOL "" BUILD_RPATH_USE_ORIGIN ON)
  add_dependencies(product ${target})
endfunction()
