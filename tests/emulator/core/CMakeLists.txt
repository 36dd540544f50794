hexkiln_test(core USES hexkiln_emulator_rig)
