"""Labels and images, from the files that users bring to training batches."""
