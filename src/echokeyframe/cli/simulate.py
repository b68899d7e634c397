"""Write simulated cines, with a label file that train and evaluate take."""

import argparse
from pathlib import Path

from echokeyframe.cli.common import positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--count", type=positive_int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--view", help="A4C, A2C, A3C, PLAX, PSAX, subcostal, TEE, fetal, other or none; by default a mix"
    )
    parser.add_argument("--variant", help="a kind of that view, such as 'aortic valve' for PSAX or lung for none")
    parser.add_argument("--frames", type=positive_int, help="frames in each clip; by default 2 to 4 beats")
    parser.add_argument("--frames-per-cycle", type=float)
    parser.add_argument("--bpm", type=float)
    parser.add_argument("--rhythm", help="sinus, fibrillation, ectopic or pause")
    parser.add_argument("--size", type=positive_int, default=256, help="the height in pixels")
    parser.add_argument(
        "--plain", action="store_true", help="an ordinary loop: no zoom, Doppler, probe slips or poor export"
    )
    parser.add_argument("--stills", help="CAMUS stills to animate: a zip or the official download")
    parser.add_argument("--format", choices=("mp4", "dcm", "npy"), default="mp4")


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.simulation.export import write_cines

    shared = {
        name: getattr(arguments, name)
        for name in ("view", "variant", "frames_per_cycle", "bpm", "rhythm", "size", "plain", "stills")
    }
    labels = write_cines(
        arguments.folder, arguments.count, arguments.seed, arguments.format, n_frames=arguments.frames, **shared
    )
    print(f"Wrote {arguments.count} simulated clips, and their labels to {labels}.")
