"""From an LLM's answers to a stored version: IPOW's Algorithms 1 and 2, edits and embeddings."""
