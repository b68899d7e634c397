# A few minutes of paper-size FrameONE on a CPU, with no data to download.
config: config.json
config_changes: {difference_init: true, center_features: true, normalize_coefficients: true, change_channels: true, smooth_l1_beta: 0.1}
imagenet_weights: timm/resnet18.a1_in1k
data:
  - kind: simulated
    clips: 900
    validation_clips: 40
    views: {A4C: 1, A2C: 1, PLAX: 1, PSAX: 1}
    size: 144
    frames: [20, 30]
    frames_per_cycle: [8, 18]
    plain: true
sampling: {window: 16}
steps: 250
batch_size: 4
learning_rate: 0.0004
validations: 1
