"""Asking an LLM: prompts, backends and the cache of their answers."""
