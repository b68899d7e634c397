# LMP's published recipe for fetal clips that are cropped to the heart and turned apex up.
extends: recipe.yaml
# The paper smooths over 8 frames, and its fetal clips have about 70 a second.
config_changes: {smoothing_ms: 115}
learning_rate: 0.0001
validation_share: 0.15
