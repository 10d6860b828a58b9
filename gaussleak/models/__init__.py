"""Things that leak: laws of an observation given the private label."""
