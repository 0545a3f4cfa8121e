name: s-owodb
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
  - classes: [aeroplane, bicycle, bird, boat, bus, car, cat, cow, dog, horse, motorbike, sheep,
              train, elephant, bear, zebra, giraffe, truck, person]
    merged_lists: [S-OWODB/t1, OWDETR/owdetr_t1_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
  - classes: [traffic light, fire hydrant, stop sign, parking meter, bench, chair, diningtable,
              pottedplant, backpack, umbrella, handbag, tie, suitcase, microwave, oven, toaster,
              sink, refrigerator, bed, toilet, sofa]
    merged_lists: [S-OWODB/t2, OWDETR/owdetr_t2_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
  - classes: [frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
              skateboard, surfboard, tennis racket, banana, apple, sandwich, orange, broccoli,
              carrot, hot dog, pizza, donut, cake]
    merged_lists: [S-OWODB/t3, OWDETR/owdetr_t3_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
  - classes: [laptop, mouse, remote, keyboard, cell phone, book, clock, vase, scissors,
              teddy bear, hair drier, toothbrush, wine glass, cup, fork, knife, spoon, bowl,
              tvmonitor, bottle]
    merged_lists: [S-OWODB/t4, OWDETR/owdetr_t4_train]
    train:
      - {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
test:
  - {annotations: coco/annotations/instances_val2017.json, images: coco/val2017}
merged_lists: [S-OWODB/test, OWDETR/owdetr_test]
