summary: >-
  It is the default model, for any view. It was trained from nothing on simulated clips, in about an hour on one CPU core.
limits:
  - It has seen no real video in training, and only a few dozen real clips in testing, with one fetal and one TEE clip.
  - It has missed beats in a real clip of 4 frames a cycle, and added an ED in a short colour Doppler loop.
  - It is unreliable while the probe is moving fast.
  - Small fetal hearts are its weakest view in simulation, and the one real fetal clip is refused if its margins are cut off. Try `crop` for one that is refused.
  - On a clip of one beat or less, an event that lies just outside the clip may be reported on its edge, and one on the edge may be missed.
  - A scene with no heart can still pass for one. A few in a hundred do in simulation, and so have a real vena cava clip when blurred and an eye phantom when upside down.
  - It often gives no view, and has called an A3C an A4C. It knows no other views than its eight.
  - It has not been tested on contrast studies, prosthetic valves or congenital disease in children.
