# LMP's published recipe for adults. `echokeyframe reproduce lmp` runs it, and prints the paper's tables.
config: config.json
# 50 frames, of which every second one is kept.
sampling: {window: 25, strides: [2], fill: true}
augmentation:
  mirror: true
  rotation: 60
  translation: 0.1
  scale: [0.85, 1.15]
  geometry_chance: 1
  brightness: 0.2
  contrast: 0.2
  gamma: 0
  blur: [0.25, 1.5]
  noise: 0.01
epochs: 500
batch_size: 32
split_batches: true
optimizer: adam
learning_rate: 0.001
schedule: constant
warmup_share: 0
max_gradient_norm: null
validations: 100
