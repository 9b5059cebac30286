"""Seeded exports of one known anatomy, in the ways that scanners and tools save scans."""
