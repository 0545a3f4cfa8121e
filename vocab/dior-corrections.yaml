# Corrections to the default model's vocabularies for DIOR.
# They are model-labelled: no person has checked them. A class has a concept if one could point at
# it on a typical photo of that class.
source: model-labelled
skip_unmatched: true

# Vague, hidden, wrong, or another name for a concept below.
drop: [a basket, a boundary, a clubhouse, a cockpit, a concourse, a court, a diamond, a door,
  a fencing, a floor, a generator, a home plate, a hub, a lane, a lane divider, a lid, a nacelle,
  a rail, a roadway, a rudder, a sign, a signboard, a smoke, a span, a stack, a water crossing,
  an aircraft, an embankment, an entrance, an exit, an infield, an outfield, anchors, arches,
  backboards, balls, barriers, beams, bleachers, brick, bunkers, bus shelters, cables, car parks,
  control towers, cranes, dugouts, fences, food stalls, foundations, gates, glass, hangars, jetties,
  lines, piers, pillars, players, posts, quays, runways, sails, seats, spillways, tees, terminals,
  ticket counters, ticket gates, toilets, valves, vending machines, waiting rooms, warehouses,
  wheels]

# Each of these joins a task that has a class with it, whether or not the model proposed it.
add: [wings, a fuselage, a tail, jet engines, a runway, taxiways, a hull, a deck, a bow,
  a windshield, a hood, a road, lane markings, guardrails, ramps, a parking lot, cars, toll booths,
  a canopy, railway tracks, platforms, docks, boats, buildings, a roof, grass, white lines, a fence,
  a dirt infield, a pitcher's mound, a centre circle, hoops, a net, fairways, sand, trees,
  a red surface, stands, a tower, smoke, a rim, a shadow, blades, pipes, a spillway, a wall, water,
  concrete, asphalt, metal, a white colour, a green colour]

cells:
  # Transport
  wings: {only: [airplane]}
  a fuselage: {only: [airplane]}
  a tail: {only: [airplane]}
  jet engines: {only: [airplane]}
  a runway: {only: [airport]}
  taxiways: {only: [airport]}
  a hull: {only: [ship]}
  a deck: {only: [ship, bridge, overpass]}
  a bow: {only: [ship]}
  a windshield: {only: [vehicle]}
  a hood: {only: [vehicle]}
  a road: {only: [bridge, overpass, dam, Expressway-Service-area, Expressway-toll-station]}
  lane markings: {only: [bridge, overpass, airport, Expressway-Service-area,
    Expressway-toll-station, groundtrackfield]}
  guardrails: {only: [bridge, overpass, dam]}
  ramps: {only: [overpass, Expressway-Service-area]}
  a parking lot: {only: [Expressway-Service-area, airport]}
  cars: {only: [Expressway-Service-area, Expressway-toll-station, overpass]}
  toll booths: {only: [Expressway-toll-station]}
  a canopy: {only: [Expressway-toll-station, Expressway-Service-area, trainstation, stadium]}
  railway tracks: {only: [trainstation]}
  platforms: {only: [trainstation]}
  docks: {only: [harbor]}
  boats: {only: [harbor]}
  buildings: {only: [airport, harbor, Expressway-Service-area, trainstation]}
  a roof: {only: [vehicle, storagetank, stadium, trainstation, Expressway-toll-station,
    Expressway-Service-area]}
  # Sport
  grass: {only: [baseballfield, golffield, groundtrackfield, stadium, airport]}
  white lines: {only: [baseballfield, basketballcourt, tenniscourt, groundtrackfield, airport]}
  a fence: {only: [baseballfield, basketballcourt, tenniscourt]}
  a dirt infield: {only: [baseballfield]}
  a pitcher's mound: {only: [baseballfield]}
  a centre circle: {only: [basketballcourt, groundtrackfield]}
  hoops: {only: [basketballcourt]}
  a net: {only: [tenniscourt]}
  fairways: {only: [golffield]}
  sand: {only: [golffield, baseballfield]}
  trees: {only: [golffield, dam, Expressway-Service-area]}
  a red surface: {only: [groundtrackfield]}
  stands: {only: [stadium]}
  # Works
  a tower: {only: [chimney, windmill]}
  smoke: {only: [chimney]}
  a rim: {only: [chimney, storagetank, stadium]}
  a shadow: {only: [airplane, chimney, windmill, storagetank, bridge, overpass, stadium, vehicle]}
  blades: {only: [windmill]}
  pipes: {only: [storagetank]}
  a spillway: {only: [dam]}
  a wall: {only: [dam, chimney, storagetank]}
  # Materials and colours
  water: {only: [bridge, dam, harbor, golffield]}
  concrete: {only: [airport, bridge, chimney, dam, overpass, harbor, trainstation, stadium,
    basketballcourt, Expressway-Service-area, Expressway-toll-station]}
  asphalt: {only: [airport, bridge, overpass, Expressway-Service-area, Expressway-toll-station]}
  metal: {only: [airplane, bridge, Expressway-toll-station, ship, vehicle, storagetank, windmill]}
  a white colour: {only: [airplane, chimney, windmill, storagetank, ship]}
  a green colour: {only: [golffield, baseballfield, tenniscourt]}
