# A few minutes of paper-size LMP on a CPU, with no data to download.
config: config.json
config_changes: {center_motion: true, normalize_motion: true, flow_channels: true, warp_mean_frame: true}
data:
  - kind: simulated
    clips: 800
    validation_clips: 50
    views: {A4C: 1}
    size: 144
    frames: [20, 30]
    frames_per_cycle: [8, 14]
    plain: true
sampling: {window: 10}
augmentation: {mirror: false, blur: [1.5, 2.5]}
steps: 250
batch_size: 6
optimizer: adam
learning_rate: 0.0005
max_gradient_norm: null
validations: 1
