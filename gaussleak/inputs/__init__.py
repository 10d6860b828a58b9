"""What users pass in, checked once and put in one form: numbers, arrays and labels."""
