# Minutes on a laptop: small heads on a frozen backbone whose features are cached.
all:
  backbone: {kind: dinov2, weights: facebook/dinov2-small, dropout: 0.15}
  concepts: {width: 128, familiarity: true, wariness: 2, probe: true}
  sight: {enabled: true}
  objects: {shipped: true, edge_steps: 1500}
  tiles: true
  calibrated: true
  remembers: true
  train:
    optimizer: adamw
    rate: 0.0015
    weight_decay: 0.05
    batch: 4
    micro_batch: 4
    epochs: 6
    later_epochs: 3
    min_steps: 600
    mosaics: [2, 3, 4]
    blanks: 16
    balance: 0.1
    warmup: 50
    clip: 5
    checkpoint_every: 400
ipow:
  rois: {learned: 80, gmm: 32, regions: true, clustered: false,
         sampled: 80, foreground: 0.35, size: 5, width: 512, passes: 2}
  concepts: {objectness: true}
  nms: 0.4
  unknown_nms: 0.55
  retention: {pseudo_labels: true, threshold: 0.4, revisit: 400, exemplars: 50, finetune: 0,
              class_means: 0.5}
orthogonal: &cascade
  cascade: {stages: 3, width: 96, dynamic: 12, feedforward: 256, size: 4, boxes: 216, grid: 6,
            shortcut: true, matches: 10, nearby: 2}
  concepts: {width: 48}
  objects: {fit_emphasis: 3}  # its objectness says little of how tight a box is
  train: {rate: 0.001, epochs: 8, later_epochs: 2, clip: 1}
  retention: {exemplars: 50, finetune: 0.5}
  nms: 0.5
  unknown_nms: 0.6
combined: *cascade
