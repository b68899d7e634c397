# The bundled narrow LMP. Training reads no labels. With one validation, they do not choose the checkpoint either.
config: config.json
data:
  - kind: simulated
    clips: 4000
    validation_clips: 60
    views: {A4C: 26, A2C: 10, A3C: 8, PLAX: 22, PSAX: 22, subcostal: 5, fetal: 7}
    size: 80
    frames: [18, 26]
    frames_per_cycle: [7, 22]
    systole_only: 0
    plain: true  # Inward motion can be measured in steady clips. `disturbance` then spoils them for the encoder.
sampling: {window: 18}
steps: 2500
batch_size: 10
optimizer: muon
learning_rate: 0.003
weight_decay: 0.02
schedule: linear
max_gradient_norm: null
mixed_precision: bf16  # On a CPU with no bfloat16 instructions, "no" is faster.
validations: 1
