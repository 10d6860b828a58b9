"""Two documented import paths. Their code is in `gaussleak.auditing` and `gaussleak.releasing`."""
