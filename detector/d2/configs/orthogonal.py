"""OrthogonalDet on task 1 of M-OWODB."""

from detector.d2.configs.common import sections

model, dataloader, optimizer, lr_multiplier, train = sections("orthogonal")
