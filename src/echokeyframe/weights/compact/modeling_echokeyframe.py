from echokeyframe import CompactConfig, CompactModel  # noqa: F401
