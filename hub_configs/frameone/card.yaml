summary: >-
  **These are not the paper's weights.** It is a narrow version at 64 px, trained with the full loss on drawn hearts,
  with the departures that its config switches on. The bundled `compact` model is more accurate.
license: apache-2.0
limits:
  - It has seen only hearts. The package asks the `compact` model whether one is beating.
  - It has seen no real video in training.
  - It sees 64 frames at a time, and was trained on 5 to 68 frames a cycle. Slower beats may be split.
  - Its view head is seldom sure enough to give a view.
  - Its scores are peak heights, and are not calibrated.
