find_package(flatbuffers REQUIRED)

hexkiln_library(graph USES hexkiln_base)

set(schema_header ${HEXKILN_GENERATED_DIR}/graph/graph_generated.h)
add_custom_command(
  OUTPUT ${schema_header}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${HEXKILN_GENERATED_DIR}/graph
          ${CMAKE_CURRENT_SOURCE_DIR}/graph.fbs
  DEPENDS graph.fbs)
target_sources(hexkiln_graph PRIVATE ${schema_header})
# Only its headers are needed.
target_link_libraries(hexkiln_graph PRIVATE $<COMPILE_ONLY:flatbuffers::flatbuffers>)
