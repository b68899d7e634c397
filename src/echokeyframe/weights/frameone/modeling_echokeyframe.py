from echokeyframe import EchoKeyframeProcessor, FrameOneConfig, FrameOneModel  # noqa: F401
