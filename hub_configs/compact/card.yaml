summary: >-
  It is the default model, for any view. It was trained from nothing on simulated clips, in about an hour on one CPU core.
limits:
  - It has seen no real video in training, and only a few dozen real clips in testing, with one fetal and one TEE clip.
  - A heart that swings in a large effusion gives missed or misplaced events, mostly with low scores.
  - It is unreliable under 5 frames a cycle, and while the probe is moving fast.
  - Small fetal hearts are its weakest view in simulation. Give `crop` for one that is refused.
  - On a clip of one beat or less, an event that lies just outside the clip may be reported on its edge, and one on the edge may be missed.
  - A pulsing vessel, or another scene with no heart, can still pass for one. In simulation a few in a hundred do.
  - It often gives no view, and has called an A3C an A4C. It knows no other views than its eight.
  - It has not been tested on contrast studies, prosthetic valves or congenital disease in children.
