"""The two primitives behind every method: descent over sampled pairs, and blocked products."""
