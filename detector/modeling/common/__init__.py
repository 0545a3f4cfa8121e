"""What every method shares: inputs, outputs, boxes, pooling and layers."""
