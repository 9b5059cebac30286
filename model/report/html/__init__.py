"""The self-contained, printable report."""
