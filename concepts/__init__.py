"""Stage one: a class list becomes a versioned vocabulary of visual concepts."""
