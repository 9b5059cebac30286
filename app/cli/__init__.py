"""The `bisegmamba` command: thin adapters that import what they use when they run."""
