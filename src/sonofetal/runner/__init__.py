"""Run one job over many scans, in this process, in several, or on a cluster."""
