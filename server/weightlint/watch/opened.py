"""A stand-in for safetensors' `safe_open` that marks each tensor that it gives. It works before torch is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from .patching import rebind

if TYPE_CHECKING:
    from .marks import Read
    from .watcher import Watcher


class SafeOpen:
    original: ClassVar[Any] = None
    watcher: ClassVar[Watcher | None] = None

    @classmethod
    def install(cls, safetensors: Any) -> None:
        if cls.original is None:
            original = safetensors.safe_open
            rebind(original, cls)
            cls.original = original

    def __init__(self, filename: Any, framework: str, *arguments: Any, **options: Any) -> None:
        self._read: Read | None = None
        if framework not in ("pt", "torch", "pytorch"):
            self._file = self.original(filename, framework, *arguments, **options)
            return
        import torch  # noqa: F401 - safetensors is about to import it, which starts the watcher.

        if not self.watcher:
            self._file = self.original(filename, framework, *arguments, **options)
            return
        self._file = self.watcher.open_safetensors(self.original, filename, framework, *arguments, **options)
        with self.watcher.guarded():
            self._read = self.watcher.begin_read(filename)
            if self._read:
                shapes = self._read.entries.setdefault((), {})
                for key in set(self._file.keys()) - shapes.keys():
                    shapes[key] = tuple(self._file.get_slice(key).get_shape())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def __enter__(self) -> SafeOpen:
        self._file.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._file.__exit__(*error)

    def get_tensor(self, name: str) -> Any:
        return self.marked(name, self._file.get_tensor(name))

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.marked(name, tensor) for name, tensor in self._file.get_tensors().items()}

    def get_slice(self, name: str) -> Any:
        part = self._file.get_slice(name)
        return _Slice(self, name, part) if self._read else part

    def marked(self, name: str, tensor: Any) -> Any:
        if self._read and self.watcher:
            from .marks import Mark, add_marks

            with self.watcher.guarded():
                add_marks(tensor, frozenset({Mark(self._read, (), name)}))
        return tensor


class _Slice:
    def __init__(self, file: SafeOpen, name: str, part: Any) -> None:
        self._file = file
        self._name = name
        self._part = part

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)

    def __getitem__(self, index: Any) -> Any:
        return self._file.marked(self._name, self._part[index])
