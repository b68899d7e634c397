from echokeyframe.demo import launch

launch(host=None)
