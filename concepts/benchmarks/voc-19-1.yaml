name: voc-19-1
glosses:
  diningtable: dining table
  pottedplant: potted plant
  tvmonitor: television or monitor
tasks:
  - classes: [aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog,
              horse, motorbike, person, pottedplant, sheep, sofa, train]
    merged_lists: [IOD/trainval, VOC2007/voc2007_trainval]
    train:
      - {annotations: VOCdevkit/VOC2007, split: trainval}
  - classes: [tvmonitor]
    merged_lists: [IOD/trainval, VOC2007/voc2007_trainval]
    train:
      - {annotations: VOCdevkit/VOC2007, split: trainval}
test:
  - {annotations: VOCdevkit/VOC2007, split: test}
merged_lists: [IOD/test, VOC2007/voc2007_test]
