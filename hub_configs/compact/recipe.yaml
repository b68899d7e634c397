# The default weights, from nothing. Run it with --stills.
config: config.json
data:
  - {kind: simulated, clips: 40000, validation_clips: 600}
sampling: {window: 88}
augmentation: {quarter_turns: 0.15, brightness: 0.06, gamma: 0.4}
steps: 19000
batch_size: 8
optimizer: muon
learning_rate: 0.003
weight_decay: 0.05
schedule: linear
warmup_share: 0.01
freeze_norm_after: 0.2
mixed_precision: bf16  # On a CPU with no bfloat16 instructions, "no" is faster.
validations: 8
save_every: 250
log_every: 100
