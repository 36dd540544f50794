hexkiln_test(host USES hexkiln_host NEEDS hexkiln_ep hexkiln_driver_entry)
