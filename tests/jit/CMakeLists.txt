hexkiln_test(jit USES hexkiln_jit hexkiln_emulator_rig)
