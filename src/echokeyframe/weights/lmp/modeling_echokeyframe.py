from echokeyframe import LmpConfig, LmpModel  # noqa: F401
