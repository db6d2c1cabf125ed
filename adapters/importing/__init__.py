"""Files and folders as checked records."""
