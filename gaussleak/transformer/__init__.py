"""Mechanisms for rows that are still to come, with a certificate for new people."""
