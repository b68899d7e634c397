summary: >-
  **These are not the paper's weights.** It is a narrow version at 64 px, trained with the full loss on simulated
  clips, with the departures that its config switches on. The bundled `compact` model is more accurate.
limits:
  - It has seen no real video in training, and only a few dozen real clips in testing.
  - It sees 50 frames at a time, and was trained on 5 to 64 frames a cycle. Slower beats may be split.
  - It judges whether there is a heart once for the whole clip. In simulation, one scene in five with no heart passes for one.
  - It fails on TEE, and is weak on fetal hearts. Its view head is seldom sure enough to give a view.
  - Its scores are peak heights, and are not calibrated.
