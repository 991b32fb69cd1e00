"""What passes between the ranks and the user's terminal: prints, pdb and gdb."""
