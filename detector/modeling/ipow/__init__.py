"""IPOW's detector, as in its paper."""
