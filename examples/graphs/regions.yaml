# Grows regions of values from 5 to 9 from two points of an image, and numbers them.
levada_graph: 1
parameters: {in: regions.csv, out: "-"}
actors:
  read: {actor: read-array, settings: {path: $in}}
  grow: {actor: level-set, settings: {points: [[1, 1], [4, 8]], ranges: [5, 9]}}
  number: {actor: label}
  write: {actor: write-array, settings: {path: $out}}
channels:
  - read -> grow -> number -> write
