"""A training's state on disk, from which the same training resumes."""

from pathlib import Path
from typing import TypeVar

import jax
import numpy as np
import safetensors
import safetensors.numpy

from mce_envs import atomic

Tree = TypeVar("Tree")


class SavedTraining:
    """A tree of arrays in a safetensors file beside `out`; `notes` say which training it is."""

    def __init__(self, out: Path, notes: dict[str, str]) -> None:
        self.path, self._notes = out.with_name(f"{out.name}.checkpoint"), notes

    def save(self, updates: int, state: Tree) -> None:
        arrays = {str(i): np.asarray(x) for i, x in enumerate(jax.tree.leaves(state))}
        content = safetensors.numpy.save(arrays | {"updates": np.array(updates)}, self._notes)
        atomic.write_bytes(self.path, content)

    def resume(self, first: Tree) -> tuple[int, Tree]:
        """Return the number of updates made and the state after them; without a file, `first`."""
        if not self.path.exists():
            self.save(0, first)  # a folder that cannot be written to shows now
            self.remove()
            return 0, first
        leaves, tree = jax.tree.flatten(first)
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                if (notes := file.metadata() or {}) != self._notes:
                    raise ValueError(
                        f"{self.path} is from another training ({notes.get('command')}, version "
                        f"{notes.get('mce_envs_version')}); finish that one, or delete the file"
                    )
                arrays = [file.get_tensor(str(i)) for i in range(len(leaves))]
                return int(file.get_tensor("updates")), jax.tree.unflatten(tree, arrays)
        except safetensors.SafetensorError as error:
            raise ValueError(f"{self.path} is damaged ({error}); delete it to start anew") from None

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
