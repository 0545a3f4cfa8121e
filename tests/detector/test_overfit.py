import pytest

from perf.overfit import overfit


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["quick", "paper"])
@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_a_few_real_photos_are_learned_by_heart(data, tmp_path, method, recipe):
    assert overfit(data / "everyday" / "VOC2007", method, recipe, tmp_path) >= 90
