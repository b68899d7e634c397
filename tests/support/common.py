import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
TINY_CONFIGS = {
    "compact": {
        "model_type": "echokeyframe-compact",
        "image_size": 32,
        "widths": [24, 24, 32],
        "temporal_width": 32,
        "dilations": [1, 2, 4],
    },
    "frameone": {
        "model_type": "echokeyframe-frameone",
        "image_size": 32,
        "encoder_widths": [8, 8, 16, 16],
        "encoder_depths": [1, 1, 1, 1],
        "hidden_size": 16,
        "attention_heads": 2,
        "feedforward_size": 16,
        "transformer_layers": 1,
    },
    "lmp": {
        "model_type": "echokeyframe-lmp",
        "image_size": 32,
        "latent_size": 16,
        "encoder_widths": [4, 8, 16],
        "decoder_widths": [16, 8, 8, 4],
    },
}


def assert_same_events(result, ed, es, within=1):
    for found, expected in ((result["ed_frames"], ed), (result["es_frames"], es)):
        assert len(found) == len(expected), (found, expected)
        assert all(abs(a - b) <= within for a, b in zip(found, expected, strict=True)), (found, expected)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def two_processes():
    """Arguments for Python that start two ranks. `accelerate launch --cpu` would silently start one."""
    return [
        "-m",
        "torch.distributed.run",
        "--nproc_per_node",
        2,
        "--master_addr",
        "127.0.0.1",
        "--master_port",
        free_port(),
    ]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@contextmanager
def background(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_port(process, port):
    def is_open():
        assert process.poll() is None, "the server stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_open)
