"""Which synchronising lines can go."""
