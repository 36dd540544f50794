hexkiln_test(hvx USES hexkiln_emulator_rig)
