# The fetal recipe, starting from the adult run. Use --from if that run is elsewhere.
extends: fetal.yaml
start_from: runs/lmp-paper
# The paper trains on as it began, with none of the safeguards of our own fine-tuning.
rehearsal: {share: 0}
freeze_norm_after: 1
folds: 0
