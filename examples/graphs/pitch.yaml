# A model after catalogue actors: names the pitch of each 100 samples of a rising sound. pitch.py makes the model.
#
#   levada run examples/graphs/pitch.yaml
levada_graph: 1
parameters:
  in: chirp.raw
  out: "-"
actors:
  read:
    actor: read-fixed
    settings: {path: $in}
  float:
    actor: fixed-to-float
  pitch:
    model: pitch.onnx
  write:
    actor: write-labels
    settings: {path: $out, top: 1, labels_path: pitch.txt}
channels:
  - read -> float -> pitch -> write
