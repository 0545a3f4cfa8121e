# Corrections to the shipped vocabularies. They are model-labelled: no person has checked them.
source: model-labelled
skip_unmatched: true
drop: [glass, a flat surface, a pointed top, a diamond-shaped playing field, a tee area, vertical axis,
  steel, a sign, a span, a path, a center, a narrow shape, rectangular platforms, a pathway, a raised
    edge, a raised surface, a barrier, a raised section, axis, a metallic surface, a home plate, a hoop,
  a concrete wall, a glass roof, gates, holes, supports, raised platforms, raised bars, a large structure,
  a rotating part, a ticket machine, a machine, a ticket booth, an entrance, rounded bumps, a smooth
    surface, a lighthouse, islands, a dome-shaped top, a booth, a propeller, wheels, a cockpit, a control
    tower, a curved roof, balls, horizontal blades, a hard surface, a seating, posts, lines, a flat
    bottom, a metal body, a water body, a rounded top, a rotating blade]
rename: {}
add: [water, painted lines, a long narrow shape, a tall shadow, a white surface, a pointed end, sand,
  a playing surface, parking spaces, an oval outline, tiers of seats, railway tracks, a crossing]
cells:
  grass:
    only: [airport, baseballfield, golffield, groundtrackfield, stadium]
  a runway:
    only: [airport]
  metal:
    only: [airplane, bridge, ship, storagetank, vehicle, windmill]
  a net:
    only: [tenniscourt]
  a cylindrical shape:
    only: [chimney, storagetank]
  a road:
    only: [bridge, Expressway-Service-area, Expressway-toll-station, overpass]
  concrete:
    only: [airport, bridge, chimney, dam, Expressway-Service-area, Expressway-toll-station, harbor,
      overpass, stadium, trainstation]
  a terminal building:
    only: [airport, trainstation]
  a rectangular shape:
    only: [basketballcourt, Expressway-toll-station, tenniscourt, trainstation, vehicle]
  a curved shape:
    only: [baseballfield, chimney, dam, golffield, groundtrackfield, stadium, storagetank]
  an asphalt surface:
    only: [airport, basketballcourt, bridge, Expressway-Service-area, Expressway-toll-station, overpass]
  buildings:
    only: [airport, Expressway-Service-area, Expressway-toll-station, stadium, trainstation]
  platforms:
    only: [trainstation]
  a hull:
    only: [ship]
  a windshield:
    only: [airplane, vehicle]
  a roof:
    only: [Expressway-Service-area, Expressway-toll-station, stadium, storagetank, trainstation, vehicle]
  a dock:
    only: [harbor]
  piers:
    only: [bridge, harbor, overpass]
  a field:
    only: [baseballfield, golffield, groundtrackfield, stadium]
  a tower:
    only: [chimney, windmill]
  parallel lines:
    only: [basketballcourt, groundtrackfield, tenniscourt, trainstation, overpass, Expressway-toll-station]
  water:
    only: [bridge, dam, harbor, ship]
  painted lines:
    only: [airport, baseballfield, basketballcourt, Expressway-Service-area, Expressway-toll-station,
      groundtrackfield, overpass, tenniscourt, bridge]
  a long narrow shape:
    only: [airplane, airport, bridge, dam, overpass, ship, trainstation, harbor]
  a tall shadow:
    only: [chimney, storagetank, windmill]
  a white surface:
    only: [airplane, ship, storagetank, windmill]
  a pointed end:
    only: [airplane, ship, windmill]
  sand:
    only: [baseballfield, golffield]
  a playing surface:
    only: [baseballfield, basketballcourt, golffield, groundtrackfield, stadium, tenniscourt]
  parking spaces:
    only: [airport, Expressway-Service-area]
  an oval outline:
    only: [groundtrackfield, stadium]
  tiers of seats:
    only: [stadium]
  railway tracks:
    only: [trainstation]
  a crossing:
    only: [bridge, overpass]
  a toll booth:
    only: [Expressway-toll-station]
  a fence:
    only: [baseballfield, basketballcourt, tenniscourt, airport]
  a beam:
    only: [bridge, overpass, Expressway-toll-station]
  a vertical structure:
    only: [chimney, dam, windmill, storagetank, airplane]
  a dome-shaped roof:
    only: [storagetank, stadium]
  pillars:
    only: [bridge, overpass, Expressway-toll-station]
  stands:
    only: [baseballfield, stadium, groundtrackfield]
