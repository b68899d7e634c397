# LMP's published recipe for fetal clips that are cropped to the heart and turned apex up.
extends: recipe.yaml
config_changes: {turn_upright: false}
learning_rate: 0.0001
validation_share: 0.15
