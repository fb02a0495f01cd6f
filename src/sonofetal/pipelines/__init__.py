"""For each kind of result: its prediction as findings, what is measured from them, and the files."""
