hexkiln_test(oracle USES hexkiln_emulator_rig hexkiln_random_code NEEDS hexkiln_dsp_runtime)
set_source_files_properties(programs_test.cc PROPERTIES COMPILE_DEFINITIONS
                            "HEXKILN_DSP_RUNTIME=\"${HEXKILN_DSP_RUNTIME}\"")
