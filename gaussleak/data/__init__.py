"""Real tables: reading them, auditing them and releasing them."""
