"""Job records, and the two ways to run a job."""
