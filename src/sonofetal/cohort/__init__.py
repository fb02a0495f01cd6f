"""Work on many scans: running a folder, tables, simulated datasets and the demo."""
