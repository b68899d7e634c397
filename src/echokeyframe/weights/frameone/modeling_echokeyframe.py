from echokeyframe import FrameOneConfig, FrameOneModel  # noqa: F401
