"""Unpacking an input: files, folders and archives as one list of entries."""
