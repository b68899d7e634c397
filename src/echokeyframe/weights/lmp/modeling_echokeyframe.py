from echokeyframe import EchoKeyframeProcessor, LmpConfig, LmpModel  # noqa: F401
