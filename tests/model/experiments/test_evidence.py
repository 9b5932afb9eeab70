"""The experiments' output files."""

import pytest

from langid.errors import InputError


def test_the_experiments_spare_a_users_notes(tmp_path):
    from experiments.evidence import run_experiments

    (tmp_path / "adapt.md").write_text("My notes")
    with pytest.raises(InputError, match=r"adapt\.md already exists"):
        run_experiments(tmp_path, tmp_path, tmp_path, None)
