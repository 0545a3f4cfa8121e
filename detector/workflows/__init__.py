"""What the commands do, across several of the other folders."""
