hexkiln_library(host USES hexkiln_graph hexkiln_runtime)
target_link_libraries(hexkiln_host PRIVATE nlohmann_json::nlohmann_json onnxruntime_headers)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile/page.html profile/page.js)
file(READ profile/page.js script)
file(READ profile/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT ${HEXKILN_GENERATED_DIR}/profile_page.h @ONLY
     CONTENT "inline constexpr char kProfilePage[] = R\"page(@page@)page\";\n")
