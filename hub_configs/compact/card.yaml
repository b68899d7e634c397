license: apache-2.0
summary: >-
  It is the default model, for any view. It was trained from nothing on drawn clips, in about 75 minutes on one CPU core.
  The real clips below guided the simulator, and chose the ED delay and the thresholds for refusing and flagging. The
  confidence was fitted on simulated clips.
limits:
  - It has seen no real video in training.
  - It refuses or mistimes some half beats of a weak heart, and flags every short refusal.
  - It can lose or mistime a heart that the probe sweeps through, or of which a zoom shows only a part.
  - A slow sweep through another organ can pass for a heart. So can a piece of any scan of 20 frames or fewer.
  - A heart so dark that only separate walls show can be taken for several panels.
  - With a long rest in diastole, ED can be put at the end of early filling. Colour Doppler at a low frame rate can run a picture early, with no flag.
  - On a clip of one beat or less, an event that lies just outside the clip may be reported on its edge, and one on the edge may be missed.
  - It takes the apical views for each other, and calls a large fetal heart an A4C. It names no view but its eight.
  - It has not been tested on real contrast studies, prosthetic valves or congenital disease in children.
