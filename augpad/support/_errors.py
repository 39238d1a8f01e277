"""The one error that augpad handles differently from other refusals."""


class SpoiledInputError(ValueError):
    """Another library's step would run on this input, and give a wrong result in silence.

    So a stand-in raises it, whereas after any other refusal it lets torchvision try.
    """
