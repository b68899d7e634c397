from echokeyframe import CompactConfig, CompactModel, EchoKeyframeProcessor  # noqa: F401
