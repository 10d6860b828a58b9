"""The bottom layer: argument checks, special functions and integrals."""
