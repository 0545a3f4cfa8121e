name: sample
tasks:
  - classes: [car, bicycle, cat, bird]
    train:
      - {annotations: sample/train.json, images: sample/images}
  - classes: [truck, horse, aeroplane]
    train:
      - {annotations: sample/train.json, images: sample/images}
test:
  - {annotations: sample/test.json, images: sample/images}
