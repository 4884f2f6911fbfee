"""Reading a pickle without running it: its opcodes build inert records, and what it would have called is noted."""
