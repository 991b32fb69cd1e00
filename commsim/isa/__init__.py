"""The instruction set. Each instruction has one definition, from which `definition.py` derives all else."""
