"""From a mask to its vessel trees, and from a path in them to measured cross-sections."""
