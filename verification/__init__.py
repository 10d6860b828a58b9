"""Each claim of the two papers, and each proof that gaussleak adds, as a test: run `pytest verification/`."""
