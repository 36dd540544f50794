hexkiln_dsp_objects(objects calibration_loops v69 loops.cc "-fno-PIC;-fno-jump-tables" "")
set(loops ${CMAKE_CURRENT_BINARY_DIR}/loops.bin)
add_custom_command(OUTPUT ${loops}
                   COMMAND ${HEXKILN_DSP_LLD} -T ${CMAKE_CURRENT_SOURCE_DIR}/loops.ld -e RunJob
                           --oformat=binary ${objects} -o ${loops}
                   DEPENDS ${objects} loops.ld VERBATIM)

add_executable(calibration main.cc tables.cc dsp.cc ${loops})
hexkiln_configure(calibration hexkiln_emulator)
set_target_properties(calibration PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(dsp.cc PROPERTIES COMPILE_DEFINITIONS
                            "HEXKILN_CALIBRATION_LOOPS=\"${loops}\"")

# The model is deterministic, so its tolerances are a test like any other.
add_test(NAME calibration.SlowFittedRowsAreWithinTolerance COMMAND calibration)
