find_package(flatbuffers REQUIRED)

hexkiln_test(graph USES hexkiln_graph)
target_link_libraries(graph_test PRIVATE $<COMPILE_ONLY:flatbuffers::flatbuffers>)
