"""IPOW's concept decomposition, Eq. 4 to 24."""
