"""Jobs on disk, shared by the gateway and every worker. Needs no torch."""
