# FrameONE's published recipe. Give the data with --data. The batch of 32 is 16 on each of two GPUs.
config: config.json
imagenet_weights: timm/resnet18.a1_in1k
sampling: {window: 50, mirror_time: true}
augmentation: {mirror: false, geometry_chance: 0, contrast: 0, gamma: 0}
epochs: 100
batch_size: 16
optimizer: adamw
learning_rate: 0.005
weight_decay: 0.00001
schedule: cosine
warmup_share: 0.05
max_gradient_norm: null
validations: 100
