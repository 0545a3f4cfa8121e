"""The networks. Each equation of the two papers is one function that cites its number."""
