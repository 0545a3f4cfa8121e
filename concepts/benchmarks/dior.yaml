name: dior
domain: satellite images seen from directly above
glosses:
  baseballfield: baseball field
  basketballcourt: basketball court
  chimney: industrial chimney
  golffield: golf course
  groundtrackfield: running track
  storagetank: storage tank
  tenniscourt: tennis court
  trainstation: train station
  windmill: wind turbine
  Expressway-Service-area: motorway service area
  Expressway-toll-station: motorway toll station
tasks:
  - classes: [airplane, airport, baseballfield, basketballcourt, bridge, chimney, dam,
              Expressway-Service-area, Expressway-toll-station, golffield]
    train:
      - {annotations: DIOR, images: DIOR/JPEGImages-trainval, split: train}
      - {annotations: DIOR, images: DIOR/JPEGImages-trainval, split: val}
  - classes: [groundtrackfield, harbor, overpass, ship, stadium, storagetank, tenniscourt,
              trainstation, vehicle, windmill]
    train:
      - {annotations: DIOR, images: DIOR/JPEGImages-trainval, split: train}
      - {annotations: DIOR, images: DIOR/JPEGImages-trainval, split: val}
test:
  - {annotations: DIOR, images: DIOR/JPEGImages-test, split: test}
