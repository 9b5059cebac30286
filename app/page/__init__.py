"""The web page: static files, with nothing to build."""
