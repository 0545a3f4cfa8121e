# Corrections to the shipped vocabularies. They are model-labelled: no person has checked them.
source: model-labelled
skip_unmatched: true
drop: [a driver, a sleek fur coat, a wagging tail, a back, limbs, a cushioned material, a rounded hull,
  a flat surface, a smooth surface, a rounded shape, a rounded body, a flat bottom, a curved top, upholstered
    fabric, a fleece, a remote control, retractable claws, a furry coat, a brown coat, a round face,
  a footrest, a trunk, a flat roof, a narrow neck, a curved surface, a cushioned seat, a flat screen,
  a red cap, a display, a long trunk, a hinged door, a flat bed, a smooth leather surface, a thick coat,
  a red light, a cord, a waterproof material, ribs, a padded leather surface, a light, a red color,
  an element, a thick body, a flat shape, a compressor, a loop, a metal cap, a metal body, thick fur,
  a heating element, a cap, a circular shape, a curved shape, a greyish-brown coat, a raised surface,
  a closed shape, a metal surface, a rounded edge, a shiny metal surface, a pulp, roots, a palm, thin
    skin, a vegetable shape, topping tomato sauce, waxed wood, a thumb, a rounded nose, a central hole,
  a smooth texture, a waxed surface, a textured pattern, a shiny surface, a rounded knob, a grip, two
    slices bread, a cylindrical body, a rim, a sugar, a soft surface, a dense head, a leafy head, a
    tabletop, boots, a disc, a ball, a water supply, a spine, a curved neck, clothes, glazed ceramic,
  a soft texture, a wide body, a point, a sharp blade, a glass handle, a lip, two prongs, a flat edge,
  a microphone, a smooth plastic surface, a circular face, a fluffy head, a hinge, a wide mouth, a low-slung
    body, two arms, drawers, a torso, a water-resistant surface, a cover, a flat top, a bowl, a round
    shape, a zippered opening, series ribs, a curved tail, a textured surface, a center, a plastic surface,
  a casing, a flat handle, a backlit display, a speaker, a rounded top, a toppings arrangement, a sometimes
    spread, a single piece]
rename: {a dough: dough, a string: strings, a fin: fins, an usb port: ports}
add: [hooves, paws, windows, headlights, whiskers, horns, feathers, clothing, straight edges, plastic,
  a pole, buttons, a round outline, an open rim, a cylindrical shape, a glossy surface, a flat base,
  a long thin shape, a flat board, a green color, a clasp, a slim flat body, a thin flat shape, two
    narrow runners]
cells:
  legs:
    only: [bird, cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, chair, diningtable, person,
      sofa, bench, bed, teddy bear]
  wheels:
    only: [bicycle, bus, car, motorbike, truck, train, aeroplane, skateboard, suitcase]
  a tail:
    only: [aeroplane, bird, cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, kite]
  handlebars:
    only: [bicycle, motorbike]
  wings:
    only: [aeroplane, bird]
  a seat:
    only: [aeroplane, bicycle, bus, car, motorbike, truck, boat, chair, sofa, train, bench, toilet]
  leaves:
    only: [pottedplant, broccoli, carrot]
  hair:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person]
  glass:
    only: [bottle, car, bus, truck, train, tvmonitor, microwave, oven, wine glass, vase, cell phone,
      laptop, clock, traffic light]
  arms:
    only: [chair, person, sofa, teddy bear]
  a stem:
    only: [pottedplant, apple, banana, broccoli, wine glass]
  a cylindrical shape:
    only: [bottle, pottedplant, fire hydrant, cup, vase, baseball bat, carrot, hot dog]
  a neck:
    only: [bird, bottle, cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person, vase]
  eyes:
    only: [bird, cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear]
  ears:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear]
  a mouth:
    only: [bird, cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear]
  a nose:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear, aeroplane]
  a snout:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, teddy bear]
  a cockpit:
    only: [aeroplane, boat]
  a steering wheel:
    only: [boat, car, bus, truck]
  fabric:
    only: [chair, sofa, person, backpack, umbrella, handbag, tie, suitcase, kite, bed, teddy bear]
  doors:
    only: [aeroplane, bus, car, train, truck, microwave, oven, refrigerator]
  a roof:
    only: [bus, car, train, truck]
  a backrest:
    only: [chair, sofa, bench]
  rubber tires:
    only: [bicycle, bus, car, motorbike, truck, aeroplane]
  two wheels:
    only: [bicycle, motorbike]
  armrests:
    only: [chair, sofa, bench]
  a cushioned surface:
    only: [chair, sofa, bed]
  four legs:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, chair, diningtable, sofa, bench,
      bed]
  fur:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, teddy bear]
  a mane:
    only: [horse, zebra, giraffe]
  a woolly coat:
    only: [sheep]
  a beak:
    only: [bird]
  a hull:
    only: [boat]
  a tablecloth:
    only: [diningtable]
  a locomotive:
    only: [train]
  carriages:
    only: [train]
  a screen:
    only: [tvmonitor, laptop, cell phone, parking meter]
  a streamlined body:
    only: [aeroplane, bird, boat, car, surfboard]
  a muscular body:
    only: [cat, cow, dog, horse, sheep, elephant, bear, zebra, giraffe, person]
  a pointed face:
    only: [bird, dog, horse, zebra, giraffe, sheep]
  a broad head:
    only: [cow, dog, bear, elephant]
  hooves:
    only: [cow, horse, sheep, zebra, giraffe]
  paws:
    only: [cat, dog, bear, teddy bear]
  windows:
    only: [aeroplane, bus, car, train, truck]
  headlights:
    only: [bus, car, motorbike, train, truck]
  whiskers:
    only: [cat, dog]
  horns:
    only: [cow, sheep, giraffe]
  feathers:
    only: [bird]
  clothing:
    only: [person]
  straight edges:
    only: [bus, train, truck, diningtable, tvmonitor, stop sign, bench, suitcase, microwave, oven, toaster,
      refrigerator, bed, laptop, remote, keyboard, cell phone, book, traffic light, chair]
  plastic:
    only: [bottle, tvmonitor, frisbee, laptop, mouse, remote, keyboard, cell phone, hair drier, toothbrush,
      suitcase]
  a rectangular shape:
    only: [bus, train, truck, diningtable, sofa, tvmonitor, traffic light, bench, suitcase, microwave,
      oven, toaster, refrigerator, bed, laptop, remote, keyboard, cell phone, book]
  two legs:
    only: [bird, person, teddy bear]
  a handle:
    only: [backpack, umbrella, handbag, suitcase, oven, microwave, refrigerator, baseball bat, tennis
        racket, scissors, hair drier, toothbrush, cup, fork, knife, spoon]
  a lid:
    only: [bottle, suitcase, toilet, laptop]
  a slot:
    only: [parking meter, toaster]
  an octagonal shape:
    only: [stop sign]
  white letters:
    only: [stop sign, keyboard, remote]
  a cab:
    only: [train, truck]
  claws:
    only: [bird, cat, dog, bear]
  brown fur:
    lacks: [sheep]
  a zipper:
    only: [backpack, handbag, suitcase]
  straps:
    only: [backpack, handbag, suitcase, baseball glove]
  stripes:
    only: [zebra, tie]
  a pocket:
    only: [backpack, handbag, suitcase, baseball glove]
  a long neck:
    only: [giraffe, horse, bottle]
  wood:
    only: [chair, diningtable, bench, boat, bed, baseball bat, skateboard]
  metal:
    only: [aeroplane, bicycle, bus, car, motorbike, truck, boat, train, traffic light, fire hydrant,
      stop sign, parking meter, microwave, oven, toaster, sink, refrigerator, laptop, scissors, fork,
      knife, spoon, bench]
  a pole:
    only: [traffic light, stop sign, parking meter, umbrella]
  buttons:
    only: [parking meter, microwave, oven, toaster, laptop, mouse, remote, keyboard, cell phone, hair
        drier]
  a round outline:
    only: [frisbee, sports ball, apple, orange, pizza, donut, cake, clock, bowl]
  an open rim:
    only: [pottedplant, bottle, boat, sink, toilet, vase, cup, bowl, wine glass]
  a glossy surface:
    only: [aeroplane, bottle, bus, car, motorbike, truck, fire hydrant, toaster, sink, refrigerator,
      tie, surfboard, apple, toilet, vase, cup, wine glass, bowl, spoon, knife, fork, cell phone, scissors]
  a flat base:
    only: [bottle, pottedplant, tvmonitor, fire hydrant, suitcase, microwave, oven, toaster, refrigerator,
      cake, laptop, mouse, keyboard, vase, cup, bowl, wine glass, toilet]
  a chain:
    only: [bicycle, motorbike]
  green leaves:
    only: [pottedplant, broccoli, carrot]
  dough:
    only: [sandwich, hot dog, pizza, donut, cake]
  bread:
    only: [sandwich, hot dog, pizza]
  crust:
    only: [sandwich, pizza]
  seeds:
    only: [apple, orange]
  fins:
    only: [aeroplane, surfboard]
  strings:
    only: [kite, tennis racket]
  a deck:
    only: [boat, skis, snowboard, skateboard, surfboard]
  smooth skin:
    only: [banana, apple, hot dog, person]
  rubber:
    only: [bicycle, bus, car, motorbike, truck, sports ball, skateboard]
  leather:
    only: [sofa, handbag, suitcase, baseball glove, sports ball]
  a hole:
    only: [donut, sink, toilet, scissors]
  a peel:
    only: [banana, apple, orange, carrot]
  a filling:
    only: [sandwich, hot dog, donut, cake]
  bindings:
    only: [skis, snowboard]
  a yellow color:
    only: [banana]
  a seam:
    only: [sofa, backpack, handbag, suitcase, sports ball, baseball glove, teddy bear]
  a net:
    only: [tennis racket]
  a ring:
    only: [donut]
  a long thin shape:
    only: [tie, skis, snowboard, baseball bat, surfboard, banana, carrot, hot dog, toothbrush, fork,
      knife, spoon, remote]
  a flat board:
    only: [diningtable, bench, skis, snowboard, skateboard, surfboard]
  a green color:
    only: [pottedplant, broccoli, apple]
  a clasp:
    only: [handbag]
  a digital display:
    only: [tvmonitor, parking meter, microwave, oven, laptop, cell phone]
  a control panel:
    only: [parking meter, microwave, oven, toaster, remote]
  a rounded handle:
    only: [umbrella, baseball bat, tennis racket, handbag, cup, hair drier, scissors, toothbrush]
  a metal frame:
    only: [bicycle, motorbike, bench, umbrella, tennis racket]
  a sharp edge:
    only: [scissors, knife]
  a sharp point:
    only: [scissors, knife, fork, carrot]
  hands:
    only: [person, clock]
  a mattress:
    only: [bed]
  a dial:
    only: [oven, microwave, toaster, clock]
  two blades:
    only: [scissors]
  keys:
    only: [laptop, keyboard]
  clear glass:
    only: [bottle, vase, wine glass]
  round ears:
    only: [bear, teddy bear, person]
  ceramic:
    only: [pottedplant, sink, toilet, vase, cup, bowl]
  porcelain:
    only: [sink, toilet, vase, cup, bowl]
  a curved handle:
    only: [handbag, umbrella, cup, scissors]
  a leafy green top:
    only: [pottedplant, broccoli, carrot]
  a padded surface:
    only: [chair, sofa, backpack, baseball glove, bed, teddy bear]
  a stringed surface:
    only: [tennis racket]
  a faucet:
    only: [sink]
  a slim flat body:
    only: [laptop, keyboard, cell phone, remote, book]
  four wheels:
    only: [bus, car, truck, suitcase, skateboard]
  a short tail:
    only: [bird, sheep, bear]
  a long tail:
    only: [cat, cow, horse, zebra, giraffe, elephant, kite]
  long legs:
    only: [horse, giraffe, zebra, person, chair, diningtable]
  a thin flat shape:
    only: [frisbee, kite, pizza, snowboard, surfboard, knife]
  two narrow runners:
    only: [skis]
  a glass surface:
    lacks: [hair drier]
