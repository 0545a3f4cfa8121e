# Corrections to the default model's vocabularies for the VOC and COCO benchmarks.
# They are model-labelled: no person has checked them. A class has a concept if one could point at
# it on a typical photo of that class.
source: model-labelled
skip_unmatched: true

# Vague, hidden, wrong, or another name for a concept below.
drop: [a bed, a bedside table, a blade, a bow, a bowl, a bread slice, a bun, a cab, a centerpiece,
  a charger, a clasp, a clock, a closure, a control, a control line, a countertop, a crown,
  a cursor, a cushion, a digital screen, a driver, a fin, a food item, a footrest, a fruit, a hinge,
  a leash, a lip, a luggage rack, a microphone, a moist, a mustard, a neck, a neck ring, a palm,
  a pepperoni, a pickle, a pillow, a power button, a power cord, a power source, a rack, a ring,
  a rudder, a source, a space bar, a spread, a stern, a sugar, a switch, a synthetic, a taproot,
  a thumb, a timer, a title, a tomato, a trailer, an author, an opening, an usb port, bearings,
  bedclothes, blankets, boots, compartments, crust, cuffs, dog-like shape, dough, drawers, fingers,
  flesh, foam, glaze, greens, letters, mustard, onions, pepperoni, ports, rubber, seats, seeds,
  sheets, shelves, speakers, spots, springs, sugar, text, tines, tracks, utensils, walls]

# Each of these joins a task that has a class with it, whether or not the model proposed it.
add: [legs, eyes, ears, a nose, a mouth, a tail, arms, hands, feet, hair, clothes, shoes, fur, paws,
  claws, whiskers, a snout, a collar, a tongue, hooves, horns, an udder, an ear tag, patches,
  a mane, a saddle, a bridle, wool, stripes, a trunk, tusks, wrinkles, a beak, feathers, wings,
  wheels, doors, windows, a windshield, headlights, mirrors, a license plate, a bumper, a grille,
  a hood, a roof, a destination sign, a cargo bed, an exhaust pipe, a fuel tank, handlebars, spokes,
  pedals, a chain, a fuselage, a cockpit, propellers, jet engines, a hull, a mast, sails, a deck,
  carriages, a locomotive, signal lamps, visors, a pole, bolts, a nozzle, a white border,
  a coin slot, slats, a seat, a backrest, armrests, cushions, pillows, a tabletop, a tablecloth,
  plates, a mattress, a blanket, a headboard, a cistern, a lid, a faucet, a drain, a basin, a pot,
  soil, leaves, a stem, flowers, a cap, a label, a bottleneck, a rim, a base, a handle, blades,
  finger holes, prongs, a scoop, bristles, pages, a spine, a dial, numerals, a screen, a bezel,
  a stand, buttons, keys, a touchpad, a scroll wheel, a camera lens, a cord, knobs, burners, slots,
  a lever, magnets, straps, a zipper, pockets, buckles, a canopy, ribs, a knot, stitching,
  a printed pattern, bindings, strings, streamers, fins, laces, grip tape, a barrel, seams, a peel,
  dimples, florets, ridges, bread, a crust, meat, a sausage, lettuce, cheese, sauce, toppings,
  frosting, sprinkles, a hole, candles, slices, metal, glass, plastic, wood, fabric, leather,
  ceramic, paper, lettering, a logo, reflections, a green colour, a red colour, a yellow colour,
  a white colour]

cells:
  # Animals and people
  legs: {only: [cat, dog, cow, horse, sheep, elephant, bear, zebra, giraffe, bird, person,
    teddy bear, chair, diningtable, sofa, bench, bed]}
  eyes: {only: [cat, dog, cow, horse, sheep, elephant, bear, zebra, giraffe, bird, person,
    teddy bear]}
  ears: {only: [cat, dog, cow, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear]}
  a nose: {only: [cat, dog, cow, horse, sheep, bear, zebra, giraffe, person, teddy bear]}
  a mouth: {only: [cat, dog, cow, horse, sheep, elephant, bear, zebra, giraffe, person, teddy bear]}
  a tail: {only: [cat, dog, cow, horse, sheep, elephant, zebra, giraffe, bird, aeroplane]}
  arms: {only: [person, teddy bear]}
  hands: {only: [person]}
  feet: {only: [person, bird, elephant]}
  hair: {only: [person]}
  clothes: {only: [person]}
  shoes: {only: [person]}
  fur: {only: [cat, dog, cow, horse, bear, zebra, giraffe, teddy bear]}
  paws: {only: [cat, dog, bear, teddy bear]}
  claws: {only: [bird, cat, dog, bear]}
  whiskers: {only: [cat]}
  a snout: {only: [dog, cow, horse, sheep, bear, zebra, giraffe, teddy bear]}
  a collar: {only: [dog]}
  a tongue: {only: [dog]}
  hooves: {only: [cow, horse, sheep, zebra, giraffe]}
  horns: {only: [cow, sheep, giraffe]}
  an udder: {only: [cow]}
  an ear tag: {only: [cow, sheep]}
  patches: {only: [cow, giraffe]}
  a mane: {only: [horse, zebra, giraffe]}
  a saddle: {only: [horse]}
  a bridle: {only: [horse]}
  wool: {only: [sheep]}
  stripes: {only: [zebra]}
  a trunk: {only: [elephant]}
  tusks: {only: [elephant]}
  wrinkles: {only: [elephant]}
  a beak: {only: [bird]}
  feathers: {only: [bird]}
  wings: {only: [bird, aeroplane]}
  # Vehicles
  wheels: {only: [aeroplane, bicycle, bus, car, motorbike, train, truck, skateboard, suitcase]}
  doors: {only: [aeroplane, bus, car, train, truck, microwave, oven, refrigerator]}
  windows: {only: [aeroplane, boat, bus, car, train, truck, microwave, oven]}
  a windshield: {only: [aeroplane, bus, car, train, truck]}
  headlights: {only: [bus, car, motorbike, train, truck]}
  mirrors: {only: [bus, car, motorbike, truck]}
  a license plate: {only: [bus, car, motorbike, truck]}
  a bumper: {only: [bus, car, truck]}
  a grille: {only: [bus, car, truck]}
  a hood: {only: [car, truck]}
  a roof: {only: [bus, car, train, truck]}
  a destination sign: {only: [bus, train]}
  a cargo bed: {only: [truck]}
  an exhaust pipe: {only: [motorbike, car, truck]}
  a fuel tank: {only: [motorbike]}
  handlebars: {only: [bicycle, motorbike]}
  spokes: {only: [bicycle, motorbike]}
  pedals: {only: [bicycle]}
  a chain: {only: [bicycle, motorbike]}
  a fuselage: {only: [aeroplane]}
  a cockpit: {only: [aeroplane]}
  propellers: {only: [aeroplane]}
  jet engines: {only: [aeroplane]}
  a hull: {only: [boat]}
  a mast: {only: [boat]}
  sails: {only: [boat]}
  a deck: {only: [boat, surfboard, skateboard]}
  carriages: {only: [train]}
  a locomotive: {only: [train]}
  # The street
  signal lamps: {only: [traffic light]}
  visors: {only: [traffic light]}
  a pole: {only: [traffic light, stop sign, parking meter, umbrella]}
  bolts: {only: [fire hydrant, stop sign, bench, skateboard]}
  a nozzle: {only: [fire hydrant, hair drier]}
  a white border: {only: [stop sign]}
  a coin slot: {only: [parking meter]}
  slats: {only: [bench]}
  # Furniture and the home
  a seat: {only: [chair, sofa, bench, toilet, bicycle, motorbike]}
  a backrest: {only: [chair, sofa, bench]}
  armrests: {only: [chair, sofa, bench]}
  cushions: {only: [chair, sofa]}
  pillows: {only: [sofa, bed]}
  a tabletop: {only: [diningtable]}
  a tablecloth: {only: [diningtable]}
  plates: {only: [diningtable]}
  a mattress: {only: [bed]}
  a blanket: {only: [bed]}
  a headboard: {only: [bed]}
  a cistern: {only: [toilet]}
  a lid: {only: [toilet, laptop]}
  a faucet: {only: [sink]}
  a drain: {only: [sink]}
  a basin: {only: [sink, toilet]}
  a pot: {only: [pottedplant]}
  soil: {only: [pottedplant]}
  leaves: {only: [pottedplant, broccoli, carrot]}
  a stem: {only: [pottedplant, orange, apple, banana, broccoli, carrot, wine glass]}
  flowers: {only: [pottedplant, vase]}
  a cap: {only: [bottle, fire hydrant]}
  a label: {only: [bottle]}
  a bottleneck: {only: [bottle]}
  a rim: {only: [bottle, pottedplant, vase, cup, bowl, wine glass, sink, toilet, frisbee, clock]}
  a base: {only: [bottle, pottedplant, tvmonitor, vase, cup, bowl, wine glass, toilet,
    fire hydrant]}
  a handle: {only: [handbag, suitcase, backpack, umbrella, microwave, oven, refrigerator, cup,
    knife, fork, spoon, scissors, toothbrush, hair drier, tennis racket, baseball bat]}
  blades: {only: [knife, scissors]}
  finger holes: {only: [scissors]}
  prongs: {only: [fork]}
  a scoop: {only: [spoon]}
  bristles: {only: [toothbrush]}
  pages: {only: [book]}
  a spine: {only: [book]}
  a dial: {only: [clock]}
  numerals: {only: [clock, remote, keyboard, parking meter, microwave]}
  # Appliances and devices
  a screen: {only: [tvmonitor, laptop, cell phone, parking meter, microwave]}
  a bezel: {only: [tvmonitor, laptop, cell phone]}
  a stand: {only: [tvmonitor]}
  buttons: {only: [tvmonitor, remote, mouse, cell phone, microwave, hair drier, parking meter]}
  keys: {only: [keyboard, laptop]}
  a touchpad: {only: [laptop]}
  a scroll wheel: {only: [mouse]}
  a camera lens: {only: [cell phone]}
  a cord: {only: [tvmonitor, mouse, keyboard, hair drier, toaster]}
  knobs: {only: [oven, toaster, microwave, sink]}
  burners: {only: [oven]}
  slots: {only: [toaster]}
  a lever: {only: [toaster, toilet]}
  magnets: {only: [refrigerator]}
  # Things that are worn or carried
  straps: {only: [backpack, handbag, snowboard]}
  a zipper: {only: [backpack, handbag, suitcase]}
  pockets: {only: [backpack, handbag, suitcase]}
  buckles: {only: [backpack, handbag, snowboard, skis]}
  a canopy: {only: [umbrella, kite]}
  ribs: {only: [umbrella, kite]}
  a knot: {only: [tie]}
  stitching: {only: [tie, baseball glove, sports ball, handbag, backpack, teddy bear]}
  a printed pattern: {only: [tie, kite, umbrella, snowboard, skateboard, surfboard, skis]}
  # Sport
  bindings: {only: [skis, snowboard]}
  strings: {only: [tennis racket, kite]}
  streamers: {only: [kite]}
  fins: {only: [surfboard]}
  laces: {only: [baseball glove]}
  grip tape: {only: [baseball bat, tennis racket, skateboard]}
  a barrel: {only: [baseball bat, hair drier]}
  seams: {only: [sports ball]}
  # Food
  a peel: {only: [banana, apple, orange, carrot]}
  dimples: {only: [orange]}
  florets: {only: [broccoli]}
  ridges: {only: [carrot]}
  bread: {only: [sandwich, hot dog, pizza]}
  a crust: {only: [sandwich, hot dog, pizza, donut, cake]}
  meat: {only: [sandwich, hot dog, pizza]}
  a sausage: {only: [hot dog]}
  lettuce: {only: [sandwich]}
  cheese: {only: [sandwich, pizza]}
  sauce: {only: [sandwich, hot dog, pizza]}
  toppings: {only: [pizza, hot dog, donut, cake]}
  frosting: {only: [donut, cake]}
  sprinkles: {only: [donut, cake]}
  a hole: {only: [donut]}
  candles: {only: [cake]}
  slices: {only: [pizza, cake, sandwich, apple, orange, banana, carrot]}
  # Materials, markings and colours
  metal: {only: [aeroplane, bicycle, boat, bus, car, motorbike, train, truck, traffic light,
    fire hydrant, stop sign, parking meter, bench, microwave, oven, toaster, sink, refrigerator,
    laptop, scissors, fork, knife, spoon]}
  glass: {only: [diningtable, bottle, bus, car, train, truck, tvmonitor, cell phone, wine glass,
    vase, microwave, oven, clock]}
  plastic: {only: [traffic light, bottle, chair, pottedplant, tvmonitor, frisbee, laptop, mouse,
    remote, keyboard, cell phone, hair drier, toothbrush, scissors, suitcase]}
  wood: {only: [boat, chair, diningtable, bench, bed, baseball bat, skateboard]}
  fabric: {only: [person, chair, sofa, bed, backpack, handbag, suitcase, umbrella, tie, kite,
    teddy bear]}
  leather: {only: [handbag, baseball glove, sports ball]}
  ceramic: {only: [pottedplant, toilet, sink, vase, cup, bowl]}
  paper: {only: [book, bottle]}
  lettering: {only: [aeroplane, boat, bottle, bus, train, truck, stop sign, parking meter, book,
    keyboard, laptop, remote]}
  a logo: {only: [aeroplane, toothbrush, bottle, bus, car, motorbike, truck, tvmonitor, laptop,
    cell phone, book, frisbee, skis, snowboard, surfboard, skateboard, sports ball, baseball bat,
    baseball glove, tennis racket]}
  reflections: {only: [fork, spoon, knife, scissors, toaster, wine glass]}
  a green colour: {only: [pottedplant, broccoli]}
  a red colour: {only: [stop sign, fire hydrant, apple]}
  a yellow colour: {only: [banana]}
  a white colour: {only: [toilet, sink]}
