"""Training and fine-tuning. Needs the `train` extra."""

from echokeyframe.errors import require_extra

require_extra("train")


from echokeyframe.training.recipe import Recipe, load_recipe  # noqa: E402
from echokeyframe.training.run import train  # noqa: E402

__all__ = ["Recipe", "load_recipe", "train"]
