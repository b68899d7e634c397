# The bundled narrow FrameONE. It sees only hearts, since the compact model says whether a clip has one.
config: config.json
data:
  - kind: simulated
    clips: 14000
    validation_clips: 100
    views: {A4C: 20, A2C: 8, A3C: 7, PLAX: 17, PSAX: 19, subcostal: 5, TEE: 9, fetal: 11, other: 4}
    frames: [9, 64]
    frames_per_cycle: [5, 68]
sampling: {window: 64}
augmentation: {quarter_turns: 0.1, brightness: 0.06, gamma: 0.4, unsteady_chance: 0.2, restyle_chance: 0.3}
steps: 11000
batch_size: 8
optimizer: muon
learning_rate: 0.004
weight_decay: 0.05
schedule: linear
warmup_share: 0.01
freeze_norm_after: 0.25
average_after: 0.6
mixed_precision: bf16  # On a CPU with no bfloat16 instructions, "no" is faster.
validations: 1
save_every: 200
log_every: 100
