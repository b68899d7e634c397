"""That a card says only what is true of its weights, and keeps what a person wrote."""

import json

import pytest
from huggingface_hub import ModelCard
from support.common import TINY_CONFIGS
from transformers import AutoConfig, AutoModel

import echokeyframe
from echokeyframe.hub import BUNDLED

FIGURES = [{"dataset": "Our clips", "method": "On our clips.", "metrics": {"f1": 0.875, "clips": 12}}]


@pytest.fixture
def saved(tmp_path):
    model = AutoModel.from_config(AutoConfig.for_model(**TINY_CONFIGS["lmp"]))
    model.config.card = {"summary": "It is the best.", "license": "mit", "data": ["Clips."], "evaluations": FIGURES}
    model.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


def changed(folder):
    model = AutoModel.from_pretrained(folder)
    model.toward_es.add_(1)
    return model


def edit(folder):
    card = ModelCard.load(folder / "README.md")
    card.data.language = "en"
    card.text = card.text.replace("- Clips.", "- Clips.\n- From Zürich.").replace(
        "On our clips.", "On our clips.\n\nA note."
    )
    card.text += "\n## Contact\n\nThe echo lab.\n"
    card.save(folder / "README.md")


def assert_is_edited(folder):
    card = ModelCard.load(folder / "README.md")
    assert card.data.language == "en"
    assert [card.text.count(text) for text in ("From Zürich.", "A note.", "The echo lab.")] == [1, 1, 1]


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_card_has_the_hubs_metadata_and_a_citation(name):
    card = ModelCard.load(f"{echokeyframe.model_path(name)}/README.md")
    assert card.data.pipeline_tag == "video-classification"
    assert "f1" in [result.metric_type for result in card.data.eval_results]
    assert "@inproceedings" in card.text


def test_figures_stay_while_the_weights_do(saved, tmp_path):
    AutoModel.from_pretrained(saved).save_pretrained(tmp_path / "copy")
    card = ModelCard.load(tmp_path / "copy" / "README.md")
    assert [(result.metric_type, result.metric_value) for result in card.data.eval_results] == [("f1", 0.875)]
    assert card.content == (saved / "README.md").read_text()


@pytest.mark.parametrize("names_its_weights", [True, False])
@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("target", ["saved", "copy"])
def test_figures_and_claims_go_when_the_weights_change(names_its_weights, is_edited, target, saved, tmp_path):
    if not names_its_weights:
        config = json.loads((saved / "config.json").read_text())
        del config["card"]["weights"]
        (saved / "config.json").write_text(json.dumps(config))
    if is_edited:
        edit(saved)
    changed(saved).save_pretrained(tmp_path / target)
    for file in ("README.md", "config.json"):
        text = (tmp_path / target / file).read_text(encoding="utf-8")
        assert [claim for claim in ("0.875", "the best", "model-index") if claim in text] == []
        assert "mit" in text
    if is_edited:
        assert_is_edited(tmp_path / target)


def test_edits_outlast_saving_twice_and_reach_the_hub(saved, tmp_path):
    model = AutoModel.from_pretrained(saved)
    edit(saved)
    for _ in range(2):
        model.save_pretrained(saved)
        assert_is_edited(saved)
    assert "0.875" in (saved / "README.md").read_text(encoding="utf-8")
    model.half().stage_for_hub(tmp_path / "staged", "me/ours")
    assert_is_edited(tmp_path / "staged")
    assert 'load("me/ours")' in (tmp_path / "staged" / "README.md").read_text(encoding="utf-8")


def test_new_words_and_new_figures_are_kept_for_new_weights(saved):
    model = changed(saved)
    model.config.card["summary"] = "It is ours now."
    model.save_pretrained(saved)
    assert "It is ours now." in (saved / "README.md").read_text()
    model.toward_es.add_(1)
    model.config.card["validation"] = {"clips": 5, "f1": 0.625}
    model.vouch_for_card()
    model.save_pretrained(saved)
    assert "| f1 | 0.625 |" in (saved / "README.md").read_text()


def test_a_readme_that_is_not_ours_or_cannot_be_read_is_left_alone(saved, tmp_path):
    model = AutoModel.from_pretrained(saved)
    (tmp_path / "README.md").write_text("My project.\n")
    for _ in range(2):
        model.save_pretrained(tmp_path)
        assert (tmp_path / "README.md").read_text() == "My project.\n"
    (saved / "README.md").write_text("---\nlicense: [\n---\nMine.\n")
    with pytest.warns(UserWarning, match="valid metadata"):
        model.save_pretrained(saved)
    assert (saved / "README.md").read_text().endswith("Mine.\n")
