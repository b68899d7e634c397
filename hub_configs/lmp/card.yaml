summary: >-
  **These are not the paper's weights.** It is a narrow version at 32 px, trained with equation 2 and no labels on
  simulated apical clips, with the departures that its config switches on. The bundled `compact` model is more accurate.
limits:
  - It is for apical views. On others, ED and ES may be swapped, and it fails on TEE.
  - It refuses only frozen and noise clips. It reports beats in lung, vessel and other moving pictures.
  - It seldom finds an event on the first or last frame, as gated loops have. It gets the ED of pydicom's example wrong.
  - Probe motion and a swinging heart move its trajectory as contraction does.
  - It has seen no real video in training, and only a few dozen real clips in testing.
  - Its scores are peak prominences, and are not calibrated. It gives no view.
