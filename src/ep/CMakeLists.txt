include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntime.cmake)

hexkiln_shared_library(ep FILE hexkiln_ep EXPORTS CreateEpFactories ReleaseEpFactory HexkilnEp*
                       USES hexkiln_graph hexkiln_runtime nlohmann_json::nlohmann_json
                            onnxruntime_headers)
