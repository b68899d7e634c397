license: apache-2.0
summary: >-
  It is the default model, for any view. It was trained from nothing on drawn clips, in about 70 minutes on one CPU core.
  These weights are the mean of that run at steps 8,500 and 17,000 (`scripts/average_weights.py`). That mean, the ED
  delay and the thresholds were chosen on the real clips below. The confidence was fitted on simulated clips.
limits:
  - It has seen no real video in training.
  - It refuses some half beats of a weak heart, and flags every such short refusal.
  - It misses or moves beats while the probe is moving fast, and on a screen that a phone has filmed.
  - A pulsing aorta on TEE can pass for a heart, and so can a slow sweep through another organ.
  - A heart so dark that only separate walls show can be taken for several panels.
  - With a long rest in diastole, ED can be put at the end of early filling. Colour Doppler at a low frame rate can run early.
  - On a clip of one beat or less, an event that lies just outside the clip may be reported on its edge, and one on the edge may be missed.
  - It takes the apical views for each other, and calls a large fetal heart an A4C. It names no view but its eight.
  - It has not been tested on real contrast studies, prosthetic valves or congenital disease in children.
