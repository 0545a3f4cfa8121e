name: m-owodb
aliases:
  airplane: aeroplane
  couch: sofa
  dining table: diningtable
  motorcycle: motorbike
  potted plant: pottedplant
  tv: tvmonitor
glosses:
  diningtable: dining table
  pottedplant: potted plant
  tvmonitor: television or monitor
  mouse: computer mouse
  orange: orange fruit
  remote: remote control
  tie: necktie
  skis: pair of skis
  scissors: pair of scissors
  keyboard: computer keyboard
  kite: toy kite
tasks:
  - classes: [aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog,
              horse, motorbike, person, pottedplant, sheep, sofa, train, tvmonitor]
    merged_lists: [M-OWODB/t1, TOWOD/owod_t1_train]
    train:
      - {annotations: VOCdevkit/VOC2007, split: trainval}
      - {annotations: VOCdevkit/VOC2012, split: trainval}
  - classes: [truck, traffic light, fire hydrant, stop sign, parking meter, bench, elephant, bear,
              zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, microwave, oven,
              toaster, sink, refrigerator]
    merged_lists: [M-OWODB/t2, TOWOD/owod_t2_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
  - classes: [frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
              skateboard, surfboard, tennis racket, banana, apple, sandwich, orange, broccoli,
              carrot, hot dog, pizza, donut, cake]
    merged_lists: [M-OWODB/t3, TOWOD/owod_t3_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
  - classes: [bed, toilet, laptop, mouse, remote, keyboard, cell phone, book, clock, vase,
              scissors, teddy bear, hair drier, toothbrush, wine glass, cup, fork, knife, spoon,
              bowl]
    merged_lists: [M-OWODB/t4, TOWOD/owod_t4_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
test:
  - {annotations: VOCdevkit/VOC2007, split: test}
  - {annotations: coco/annotations/instances_val2017.json, images: coco/val2017}
merged_lists: [M-OWODB/test, TOWOD/owod_all_task_test]
