summary: >-
  **These are not the paper's weights.** It is a narrow version at 32 px, trained with no labels on drawn hearts, with
  equation 2 and the departures that its config switches on. The bundled `compact` model is more accurate.
license: apache-2.0
limits:
  - It cannot tell a heart from anything else that moves. The package asks the `compact` model whether one is beating.
  - It takes the ventricle to be nearer the probe than the atria, and was not trained on TEE, where it may swap ED and ES.
  - Where the ventricle fills early and then rests, ED may be put at the end of that early filling.
  - A swinging heart or a moving probe can move its trajectory as contraction does, and a bright valve can add a beat.
  - It has seen no real video in training. Its settings, and this run among four, were chosen on labelled simulated and real clips.
  - Its scores are peak prominences, and are not calibrated. It gives no view.
