"""The one exception that this package raises for a tree."""


class SaltclassError(Exception):
    """An error in a tree. Its text has file, line, cause and a hint, and never a plaintext."""

    def __init__(
        self, text: str, code: str, file: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(text, code, file, line)
        #: The stable name of this kind of error, such as ``unknown-node``.
        self.code = code
        #: The file that has the error, relative to the tree.
        self.file = file
        self.line = line

    def __str__(self) -> str:
        return str(self.args[0])
