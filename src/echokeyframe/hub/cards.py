"""Model cards, generated from the facts that a checkpoint's config carries."""

from collections.abc import Mapping
from typing import Any

import yaml

CAMUS_LICENSE = "cc-by-nc-sa-4.0"
_FAMILIES = {
    "echokeyframe-compact": "echokeyframe's own compact network",
    "echokeyframe-frameone": "an implementation of FrameONE",
    "echokeyframe-lmp": "an implementation of Latent Motion Profiling (LMP)",
}
_UNTESTED = "Nothing is known of how it does on scanners, views or patients unlike its training data."


def render_card(model_type: str, facts: Mapping[str, Any], location: str, source_url: str | None = None) -> str:
    """`facts` may hold summary, license, data, command, figures, validation and limits. `location` is what to load."""
    metadata = {
        "library_name": "transformers",
        "license": facts.get("license") or "unknown",
        "tags": ["echokeyframe", "echocardiography", "ultrasound", "keyframe-detection"],
    }
    install = (
        f'pip install "git+{source_url}"' if source_url else "pip install .  # in a copy of the echokeyframe source"
    )
    sections = {
        "Use": f"""The package is not on PyPI. Install it from its source:

```sh
{install}
```

```python
import echokeyframe

detect = echokeyframe.load("{location}")
result = detect(echokeyframe.example_path())
print(result["ed_frames"], result["es_frames"])
```""",
        "Training data": _bullets(facts.get("data") or ["Not recorded."]),
        "Training command": facts.get("command") and f"```sh\n{facts['command']}\n```",
        "Figures": facts.get("figures") or _validation(facts.get("validation")),
        "Limits": _bullets(facts.get("limits") or [_UNTESTED]),
        "Licence": _licence(facts.get("license")),
    }
    opening = (
        "Finds the end-diastole (ED) and end-systole (ES) frames of every beat in an echocardiography clip. "
        f"This is {_FAMILIES[model_type]}. {facts.get('summary', '')}"
    )
    return (
        "\n\n".join(
            [
                f"---\n{yaml.safe_dump(metadata)}---",
                f"# {model_type}",
                opening.strip(),
                "**This is research software, not a medical device.** Do not use it for diagnosis or treatment.",
                *(f"## {title}\n\n{text.strip()}" for title, text in sections.items() if text),
            ]
        )
        + "\n"
    )


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _validation(figures: Mapping[str, Any] | None) -> str:
    if not figures or not figures.get("clips"):
        return "None were measured."
    rows = "\n".join(f"| {name} | {value} |" for name, value in figures.items() if value is not None)
    origin = "On the validation split of the training data, which also chose this checkpoint."
    return f"{origin}\n\n| Figure | Value |\n|---|---|\n{rows}"


def _licence(name: str | None) -> str:
    if name == CAMUS_LICENSE:
        return (
            "CC BY-NC-SA 4.0, for non-commercial research, because the weights derive from CAMUS. "
            "Cite Leclerc et al., IEEE TMI 38(9), 2019, doi 10.1109/TMI.2019.2900516."
        )
    return name or "Not stated. The terms of the training data may apply to these weights."
