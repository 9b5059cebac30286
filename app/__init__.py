"""HTTP routes, the page and the command line."""
