"""The cube core's instructions: GM to L1 to L0A and L0B, the multiplication into L0C, and the way out to GM."""
