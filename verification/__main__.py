"""`python -m verification` prints the tables of docs/papers.md."""

from verification.claims import markdown

print(markdown())
