"""As much of Python and C++ as an edit needs: where the statements are, and how an instruction is written."""
