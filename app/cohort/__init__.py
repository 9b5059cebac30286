"""Many scans in, one folder of results and one table out, here or on a service."""
