# The default weights, from nothing.
config: config.json
data:
  - {kind: simulated, clips: 51200, validation_clips: 64, size: 120}
sampling: {window: 88}
augmentation:
  quarter_turns: 0.08
  rotation: 14
  translation: 0.08
  scale: [0.8, 1.3]
  brightness: 0.06
  gamma: 0.4
  unsteady_chance: 0.3
  restyle_chance: 0.3
steps: 26000
batch_size: 12
optimizer: muon
learning_rate: 0.003
weight_decay: 0.06
schedule: linear
warmup_share: 0.01
freeze_norm_after: 0.08
average_after: 0.4  # Late in a run, a model learns what is peculiar to the simulator.
mixed_precision: bf16  # On a CPU with no bfloat16 instructions, "no" is faster.
validations: 1
save_every: 250
log_every: 100
