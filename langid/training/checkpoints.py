"""SpeechBrain's checkpoints, made safe against damage and a kill in the middle of a save."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from speechbrain.utils.checkpoints import Checkpointer
from speechbrain.utils.distributed import ddp_barrier, run_on_main

from langid.errors import ModelError
from langid.storage import HASHES_FILE, check_hashed_folder, write_hashes


class AtomicCheckpointer(Checkpointer):  # type: ignore[misc]
    """Ignores a half-written or damaged checkpoint, which SpeechBrain would try to load."""

    def save_checkpoint(self, *arguments: Any, **options: Any) -> Any:
        checkpoint = super().save_checkpoint(*arguments, **options)
        # Some of the files are written by every process.
        ddp_barrier()
        # Every process waits for the hashes: they deadlock if they list different checkpoints.
        run_on_main(lambda: write_hashes(checkpoint.path))
        return checkpoint

    def _list_checkpoint_dirs(self) -> list[Path]:
        intact = []
        for directory in super()._list_checkpoint_dirs():
            with suppress(ModelError):
                names = {path.name for path in directory.iterdir()} - {HASHES_FILE}
                check_hashed_folder(directory, names)
                intact.append(directory)
        return intact
