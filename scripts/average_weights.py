"""Save the mean of several checkpoints of one run.

    python scripts/average_weights.py OUTPUT CHECKPOINT...

Late in a run a model learns what is peculiar to the simulator. Averaged with its earlier self, it transfers better.
"""

import argparse

import torch

from echokeyframe.models import load_model


def average_weights(output: str, checkpoints: list[str]) -> None:
    *earlier, model = map(load_model, checkpoints)
    for name, weight in model.state_dict().items():
        if weight.is_floating_point():
            weight.copy_(torch.stack([weight, *(other.state_dict()[name] for other in earlier)]).mean(0))
    # The validation figures were those of the last checkpoint alone.
    model.config.card = {key: value for key, value in (model.config.card or {}).items() if key != "validation"}
    model.export_onnx(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output")
    parser.add_argument("checkpoints", nargs="+")
    average_weights(**vars(parser.parse_args()))
