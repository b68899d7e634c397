# The default weights, from nothing.
config: config.json
data:
  - {kind: simulated, clips: 45000, validation_clips: 800}
sampling: {window: 88}
augmentation: {quarter_turns: 0.08, brightness: 0.06, gamma: 0.4}
steps: 17000
batch_size: 12
optimizer: muon
learning_rate: 0.003
weight_decay: 0.05
schedule: linear
warmup_share: 0.01
freeze_norm_after: 0.2
mixed_precision: bf16  # On a CPU with no bfloat16 instructions, "no" is faster.
validations: 4
save_every: 250
log_every: 100
