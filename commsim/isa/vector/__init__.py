"""The vector unit. `lanes` is where an instruction works, `overlap` what it may share, and the rest what it does."""
