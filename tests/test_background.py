import signal
import threading
import time

import pytest

from delphi_core import background
from delphi_core.background import in_background


def press_ctrl_c():
    time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture(autouse=True)
def ctrl_c_as_in_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("presses", [1, 3])
def test_ctrl_c_is_raised_only_once_the_work_has_returned(presses):
    finished = []

    def work(ended):
        ended.wait()
        for _ in range(presses):
            press_ctrl_c()
        time.sleep(0.1)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt), in_background(work):
        pass

    assert finished


def test_ctrl_c_gives_up_on_work_that_hangs(monkeypatch):
    monkeypatch.setattr(background, "_PATIENCE_SECONDS", 0.1)
    released, finished = threading.Event(), []

    def work(ended):
        ended.wait()
        press_ctrl_c()
        finished.append(released.wait(30))

    with pytest.raises(KeyboardInterrupt), in_background(work):
        pass

    assert not finished
    released.set()
