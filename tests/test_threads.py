import pytest
import torch

from skcausalmiss._threads import one_thread, serial_if


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize(
    ("limit", "inside"),
    [(one_thread, 1), (lambda: serial_if(True), 1), (lambda: serial_if(False), 2)],
    ids=["worker", "small", "large"],
)
def test_the_limit_is_put_back_even_after_an_error(limit, inside):
    with pytest.raises(ZeroDivisionError), limit():  # noqa: PT012
        assert torch.get_num_threads() == inside
        raise ZeroDivisionError
    assert torch.get_num_threads() == 2
