"""Model cards, written from the facts that a checkpoint's config carries."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from echokeyframe.hub.facts import CAMUS_LICENSE, CardFacts, Evaluation

UNKNOWN_LOCATION = "path/to/this/folder"

_TEMPLATE = Path(__file__).with_name("card_template.md")
_HUB_TASK = "video-classification"
"""The Hub takes only its own tasks, and this is the nearest."""
_TAGS = ("echokeyframe", "echocardiography", "ultrasound", "keyframe-detection")
_VALIDATION_METHOD = "On the validation split of the training data, which also chose this checkpoint."
_NOT_METRICS = ("clips", "step", "loss")

_LMP_PAPER = """@inproceedings{yang2025lmp,
  title = {Latent Motion Profiling for Annotation-free Cardiac Phase Detection in Adult and Fetal
           Echocardiography Videos},
  author = {Yang, Yingyu and Yang, Qianye and Cui, Kangning and Peng, Can and D'Alberti, Elena and
            Hernandez-Cruz, Netzahualcoyotl and Patey, Olga and Papageorghiou, Aris T. and Noble, J. Alison},
  booktitle = {MICCAI},
  year = {2025}
}"""
_FRAMEONE_PAPER = """@inproceedings{chen2026frameone,
  title = {FrameONE: Hierarchical Motion Modeling for Universal Multi-View Echocardiographic Keyframe Detection},
  author = {Chen, Rusi and Huang, Yuhao and Zhang, Hongyuan and Tian, Chao and Ji, Shunan and Zhang, Yuhan and
            Ni, Dong},
  booktitle = {MICCAI},
  year = {2026},
  note = {arXiv:2607.00748}
}"""


class _Family(NamedTuple):
    description: str
    citation_reason: str
    citations: tuple[str, ...]


_FAMILIES = {
    "echokeyframe-compact": _Family(
        "echokeyframe's own compact network",
        "This network has no paper of its own. It is measured against the methods of these two.",
        (_FRAMEONE_PAPER, _LMP_PAPER),
    ),
    "echokeyframe-frameone": _Family("an implementation of FrameONE", "The method is from:", (_FRAMEONE_PAPER,)),
    "echokeyframe-lmp": _Family(
        "an implementation of Latent Motion Profiling (LMP)", "The method is from:", (_LMP_PAPER,)
    ),
}


def render_card(
    model_type: str, facts: CardFacts, location: str = UNKNOWN_LOCATION, source_url: str | None = None
) -> ModelCard:
    """A fresh card. `location` is what its snippet loads, and `source_url` is where it installs the package from."""
    family, evaluations = _FAMILIES[model_type], _evaluations(facts)
    results = [result for evaluation in evaluations for result in _index_entries(evaluation)]
    metadata = ModelCardData(
        library_name="transformers",
        license=facts.get("license") or "unknown",
        pipeline_tag=_HUB_TASK,
        tags=list(_TAGS),
        model_name=model_type if results else None,
        eval_results=results or None,
    )
    figures = [facts.get("verdict"), facts.get("figures"), *map(_describe, evaluations)]
    return ModelCard.from_template(
        metadata,
        template_path=str(_TEMPLATE),
        model_type=model_type,
        family=family.description,
        summary=facts.get("summary"),
        location=location,
        source_url=source_url,
        data=facts.get("data"),
        command=facts.get("command"),
        figures="\n\n".join(filter(None, figures)),
        limits=facts.get("limits"),
        licence=facts.get("license"),
        is_from_camus=facts.get("license") == CAMUS_LICENSE,
        citation_reason=family.citation_reason,
        citations=family.citations,
    )


def _evaluations(facts: CardFacts) -> list[Evaluation]:
    """Figures on other data say more than those of the split that chose the checkpoint, so they replace them."""
    validation = facts.get("validation") or {}
    if facts.get("evaluations") or facts.get("figures") or not validation.get("clips"):
        return facts.get("evaluations", [])
    return [Evaluation(dataset="Validation split", method=_VALIDATION_METHOD, metrics=validation)]


def _index_entries(evaluation: Evaluation) -> list[EvalResult]:
    return [
        EvalResult(
            task_type=_HUB_TASK,
            task_name="ED and ES frame detection",
            dataset_type="private",
            dataset_name=evaluation["dataset"],
            metric_type=name,
            metric_value=value,
        )
        for name, value in sorted(evaluation["metrics"].items())
        if isinstance(value, int | float) and name not in _NOT_METRICS
    ]


def _describe(evaluation: Evaluation) -> str:
    measured = [[name, value] for name, value in sorted(evaluation["metrics"].items()) if value is not None]
    tables = evaluation.get("tables") or [[["Figure", "Value"], *measured]]
    return "\n\n".join([evaluation["method"], *map(_markdown_table, tables)])


def _markdown_table(rows: Sequence[Sequence[Any]]) -> str:
    header, *body = (f"| {' | '.join('-' if cell is None else str(cell) for cell in row)} |" for row in rows)
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])
