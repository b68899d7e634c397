# FrameONE's published recipe. `echokeyframe reproduce frameone` runs it for each row of the paper's tables.
config: config.json
# The paper's A4C is EchoNet-Dynamic alone. Its A2C set is private, and CAMUS can stand in for it.
keep_views: {echonet-pediatric: [PSAX], camus: [A2C]}
sampling: {window: 50, mirror_time: true}
augmentation: {mirror: false, geometry_chance: 0, contrast: 0, gamma: 0}
epochs: 100
batch_size: 32
split_batches: true
optimizer: adamw
learning_rate: 0.005
weight_decay: 0.00001
schedule: cosine
warmup_share: 0.05
max_gradient_norm: null
validations: 100
