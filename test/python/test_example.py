"""examples/python against a running `reprise serve`, named by REPRISE_URL and REPRISE_TOKEN."""
import collections
import datetime
import pathlib
import sys
import unittest
import uuid

sys.path.insert(0, str(pathlib.Path(__file__).parents[2] / "examples/python"))
from reprise_http import Problem, task

READ = {"name": "read", "kind": "read", "version": 1}
WRITE = {"name": "write", "kind": "write", "once": "task"}
CHANGED = [{1: "a"}, (1, 2), {"rows": [(1, 2)]}, {1}, b"x", float("nan"), datetime.date.min, collections.Counter("a")]


class Values(unittest.TestCase):
    def test_an_argument_that_json_would_change_is_refused_before_the_tool_runs(self):
        ran = []
        for value in CHANGED:
            with self.subTest(value), self.assertRaisesRegex(TypeError, r"^args\[0\]"), task(str(uuid.uuid4())) as step:
                step(WRITE, ran.append, args=[value])
        self.assertEqual(ran, [])

    def test_such_a_result_of_a_read_is_refused(self):
        for value in CHANGED:
            with self.subTest(value), self.assertRaisesRegex(TypeError, "^result"), task(str(uuid.uuid4())) as step:
                step(READ, lambda: value)

    def test_a_write_with_such_a_result_succeeds_and_is_known_to_have_run(self):
        cycle = []
        cycle.append(cycle)
        for value in [*CHANGED, cycle]:
            key, ran = str(uuid.uuid4()), []
            with self.subTest(value):
                with self.assertWarnsRegex(UserWarning, "was not stored"), task(key) as step:
                    self.assertIs(step(WRITE, lambda: ran.append(1) or value), value)
                with self.assertRaisesRegex(Problem, "already ran"), task(key) as step:
                    step(WRITE, lambda: ran.append(1))
                self.assertEqual(ran, [1])
