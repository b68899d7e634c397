# The bundled narrow FrameONE. Run it with --stills.
config: config.json
data:
  - {kind: simulated, clips: 12000, validation_clips: 200, frames: [14, 60], frames_per_cycle: [5, 64]}
sampling: {window: 50}
steps: 5000
batch_size: 8
optimizer: muon
learning_rate: 0.003
weight_decay: 0.05
schedule: linear
validations: 4
