# The bundled narrow LMP. Run it with --stills. Training reads no labels; validation uses them to choose the checkpoint.
config: config.json
data:
  - kind: simulated
    clips: 3000
    validation_clips: 150
    views: {A4C: 0.65, A2C: 0.25, A3C: 0.1}
    frames: [24, 36]
    frames_per_cycle: [9, 24]
    plain: true
sampling: {window: 24}
steps: 800
batch_size: 16
optimizer: muon
learning_rate: 0.003
weight_decay: 0.02
schedule: linear
max_gradient_norm: null
validations: 4
