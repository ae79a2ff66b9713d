"""The `variants` key, which `[kernels.NAME]` and `[shaders.NAME]` share."""

from typing import Any

from ...core.errors import UserError
from ...core.kernels.variants import parse_rules
from .options import OptionError


def validate_variants(variants: Any) -> None:
    """Check a list that stands in the config itself. A file of variants is read by the build."""
    if variants is not None and not isinstance(variants, str):
        try:
            parse_rules(variants)
        except UserError as error:
            raise OptionError("variants", error.cause) from None
