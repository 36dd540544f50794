hexkiln_test(dma USES hexkiln_emulator_rig)
