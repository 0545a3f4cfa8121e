# The papers' settings: an ImageNet ResNet-50 with FPN, trained end to end.
all:
  backbone: {kind: resnet50, weights: timm/resnet50.tv_in1k}
  voting: false
ipow:
  train:
    optimizer: sgd
    rate: 0.02
    weight_decay: 0.0001
    batch: 16
    micro_batch: 2
    epochs: 12
    drops: [0.6667, 0.9167]
    clip: 35
  retention: {pseudo_labels: true}
orthogonal: &cascade
  backbone: {train_sides: [480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800]}
  cascade: {known_scale: 0.75, unknown_scale: 2}
  concepts: {width: 96}
  train:
    optimizer: adamw
    rate: 0.000025
    weight_decay: 0.0001
    batch: 12
    micro_batch: 3
    steps: 20000
    later_steps: 15000
    drops: [0.75]
    clip: 1
  retention: {exemplars: 50}
  nms: 0.6
  unknown_nms: 0.6
combined: *cascade
