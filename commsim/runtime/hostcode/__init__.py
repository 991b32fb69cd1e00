"""Making a job's own Python code behave in the ranks as it does under `torchrun`."""
