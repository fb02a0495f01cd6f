"""What each command makes of one scan, once it has been predicted: the measurements and the files."""
