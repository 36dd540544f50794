# ONNX Runtime's headers. Nothing links the library: its API table arrives at run time.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h REQUIRED
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
add_library(onnxruntime_headers INTERFACE)
target_include_directories(onnxruntime_headers SYSTEM INTERFACE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(onnxruntime_headers INTERFACE ORT_API_MANUAL_INIT)
