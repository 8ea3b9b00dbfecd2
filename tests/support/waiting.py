import time


def wait_for(condition, what="the condition", timeout=90):
    """Return the condition's first true value. The timeout is generous because only a failure reaches it."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value
