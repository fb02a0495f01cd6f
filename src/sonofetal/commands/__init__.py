"""One module a command: its Python twin."""
