"""Run under torchrun: saves checkpoints while the main process lags behind the other."""

import sys
import time
from pathlib import Path

from speechbrain.utils.distributed import if_main_process

from langid.training.checkpoints import AtomicCheckpointer
from langid.training.fit import process_group


def save(_, path):
    if if_main_process():
        time.sleep(0.3)
        path.touch()


if __name__ == "__main__":
    saver = AtomicCheckpointer(Path(sys.argv[1]), {"slow": 0}, custom_save_hooks={"slow": save})
    with process_group():
        for _ in range(3):
            saver.save_and_keep_only()
