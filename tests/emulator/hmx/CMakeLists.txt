hexkiln_test(hmx USES hexkiln_emulator_rig)
