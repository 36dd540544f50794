hexkiln_test(core USES hexkiln_emulator_rig
             NEEDS hexkiln_cli hexkiln_cdsprpc)
