"""The class of augpad's warnings."""


class AugpadWarning(UserWarning):
    """Something has happened that leaves the results right. What would make one wrong is an error.

    To make these errors too:

    >>> import warnings, augpad
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", augpad.AugpadWarning)
    """
