"""Tasks and steps through `reprise serve`, for one thread. Standard library only: copy it into your project."""
import contextlib
import json
import math
import os
import threading
import urllib.error
import urllib.request
import warnings


class Problem(Exception):
    """The server's refusal. `problem["error"]` is its tag, such as WriteInDoubt."""

    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.problem = problem


# The token goes to the server and to no proxy that the environment names.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def check_json(value, where):
    """Refuses what JSON would change. A replay would give {"1": [2]} where the first run gave {1: (2,)}."""
    kind = type(value)
    if kind is dict:
        for key, item in value.items():
            if type(key) is not str:
                raise TypeError(f"{where} has the key {key!r}, which JSON would change. Use string keys.")
            check_json(item, f"{where}[{key!r}]")
    elif kind is list:
        for index, item in enumerate(value):
            check_json(item, f"{where}[{index}]")
    elif kind is float and not math.isfinite(value):
        raise TypeError(f"{where} is {value}, which JSON does not have. Use None or a string.")
    elif kind not in (str, int, float, bool, type(None)):
        raise TypeError(f"{where} is a {kind.__name__}, which JSON would change. Use a dict, list, string or number.")


def post(path, **body):
    for name, value in body.items():
        check_json(value, name)
    request = urllib.request.Request(
        f"{os.environ['REPRISE_URL'].rstrip('/')}/v1/{path}",
        data=json.dumps(body).encode(),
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
    begun = post("tasks", key=post("task-keys", parts=list(key_parts))["key"])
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
                post(report, error={"name": type(error).__name__, "message": str(error)})
            raise
        try:
            post(report, result=result)
        except Exception as error:
            # The tool has run. Left unreported, a write would be in doubt.
            post(report, unstorable=True)
            if tool["kind"] != "write":
                raise
            warnings.warn(f"{tool['name']} ran, but its result was not stored: {error}", stacklevel=2)
        return result

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield step
    except BaseException as error:
        with contextlib.suppress(OSError, Problem):
            name = type(error).__name__
            post(f"tasks/{begun['id']}/discard", error=name, errorText=f"{name}: {error}")
        raise
    else:
        post(f"tasks/{begun['id']}/commit")
    finally:
        ended.set()
