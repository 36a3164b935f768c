import pytest
from sklearn.base import clone

from tests.estimators import DISCOVERERS


@pytest.fixture(params=DISCOVERERS, ids=lambda estimator: type(estimator).__name__)
def discoverer(request):
    """Each estimator that has the whole contract, seeded and cheap."""
    return clone(request.param)
