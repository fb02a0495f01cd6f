"""Which scans there are and what is known of them: sheets, scan references, labels and splits."""
