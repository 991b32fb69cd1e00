"""pypto's distributed test cases: its CSV and JSON files, its golden folders and its comparisons."""
