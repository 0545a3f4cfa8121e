"""OrthogonalDet, as in its paper."""
