import threading

from trajecta.serving.polling import poll


def test_a_problem_is_logged_once_and_a_single_failure_not_at_all(caplog):
    down, done = OSError("down"), threading.Event()
    turns = [down, [], ["a: 1"], ["a: 2", "b: 1"], [], down, down, down]

    def refresh():
        if not turns:
            done.set()
        turn = turns.pop(0) if turns else down
        if turn is down:
            raise down
        return turn

    stop = poll(refresh, 0.001, "it")
    assert done.wait(30)
    stop()
    assert caplog.messages == ["a: 1", "b: 1", "In step with it again.", "Cannot read it: down"]
