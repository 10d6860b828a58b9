"""Special functions, integrals and statistics that know nothing of models or tables."""
