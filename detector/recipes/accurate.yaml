# The quick recipe, with the frozen teacher beside DINOv2 in prediction. It trains the same way.
base: quick
all:
  second_opinion: true
