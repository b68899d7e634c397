# The fetal recipe, starting from the adult run. Use --from if that run is elsewhere.
extends: fetal.yaml
start_from: runs/lmp-paper
safeguards: false
