"""Training data: corpora, simulated rooms with their labels, and synthesized recordings."""
