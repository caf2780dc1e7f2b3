"""Tasks and steps through `reprise serve`, for one thread. Standard library only: copy it into your project."""
import contextlib
import json
import os
import threading
import urllib.error
import urllib.request


class Problem(Exception):
    """The server's refusal. `problem["error"]` is its tag, such as WriteInDoubt."""

    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.problem = problem


# The token goes to the server and to no proxy that the environment names.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(path, **body):
    request = urllib.request.Request(
        f"{os.environ['REPRISE_URL'].rstrip('/')}/v1/{path}",
        data=json.dumps(body, allow_nan=False).encode(),
        headers={"Authorization": f"Bearer {os.environ['REPRISE_TOKEN']}", "Content-Type": "application/json"},
    )
    try:
        with opener.open(request, timeout=300) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise Problem(json.load(error)) from None


@contextlib.contextmanager
def task(*key_parts):
    """Yields `step`. The recording is published only if the block ends cleanly."""
    begun = post("tasks", key=post("task-keys", parts=key_parts)["key"])
    ended = threading.Event()

    def beat():
        while not ended.wait(begun["timeoutMs"] / 4000):
            with contextlib.suppress(OSError, Problem):
                post("heartbeats", ids=[begun["id"]])

    def step(tool, run, **call):
        answer = post("steps", within=begun["id"], tool=tool, **call)
        if answer["source"] != "live":
            return answer["result"]
        report = f"steps/{answer['id']}/report"
        try:
            result = run(*call.get("args", []))
        except Exception as error:
            with contextlib.suppress(OSError, Problem):
                post(report, error={"name": type(error).__name__})
            raise
        post(report, result=result)
        return result

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield step
    except BaseException as error:
        with contextlib.suppress(OSError, Problem):
            post(f"tasks/{begun['id']}/discard", error=type(error).__name__)
        raise
    else:
        post(f"tasks/{begun['id']}/commit")
    finally:
        ended.set()
