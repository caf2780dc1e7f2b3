"""Smartflow's SDK, unmodified, against a running `reprise serve`, named by REPRISE_URL and REPRISE_TOKEN."""
import asyncio
import json
import os
import pathlib
import re
import subprocess
import sys
import unittest
import uuid

from smartflow import SmartflowClient
from smartflow.agent_tools import smartflow_task, smartflow_tool
from smartflow.exceptions import AuthenticationError, ValidationError

ROOT = pathlib.Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "examples/python"))
from reprise_http import post

URL, TOKEN = os.environ["REPRISE_URL"], os.environ["REPRISE_TOKEN"]


def client(token=TOKEN):
    return SmartflowClient(URL, api_key=token, management_port=int(URL.rsplit(":", 1)[1]))


class Sdk(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.sf = await self.enterAsyncContext(client())
        self.key, self.ran = f"report/{uuid.uuid4()} é&?", 0

        @smartflow_tool(name="poll", server_id="jobs")
        async def poll(job, api_key="s3cret"):
            self.ran += 1
            return None if job == "none" else {"try": self.ran, "id": 9007199254740993, "text": "a\0🙂"}

        self.poll = poll

    async def job(self):
        async with smartflow_task(self.sf, self.key, "A label") as task:
            return task, [await self.poll("a"), await self.poll("a"), await self.poll("none", api_key="s3cret")]

    async def test_a_task_is_replayed_until_a_write(self):
        before = await self.sf.get_trajectory_stats(), await self.sf.get_tool_call_benchmark()
        (first, live), (second, replayed) = await self.job(), await self.job()
        self.assertEqual((first.cached, second.cached, self.ran), (False, True, 3))
        self.assertEqual([result and result["try"] for result in live], [1, 2, None])
        self.assertEqual((replayed, second.replay()), (live, live))
        self.assertEqual([second.steps[0][name] for name in ("tool_name", "server_id", "params")], ["poll", "jobs", {"job": "a"}])
        self.assertNotIn("s3cret", json.dumps(second.steps))

        counts, bench = await self.sf.get_trajectory_stats(), await self.sf.get_tool_call_benchmark()
        self.assertEqual([counts[name] - before[0][name] for name in ("hits", "misses")], [1, 1])
        self.assertEqual(bench["tool_calls_avoided"] - before[1]["tool_calls_avoided"], 3)
        self.assertTrue(0 < bench["pct_calls_avoided"] < 1 and bench["estimated_tokens_saved"] > 0, bench)
        self.assertIn("poll", [tool["tool_name"] for tool in bench["top_tools"]])

        post("invalidations", spaces=["anything"])
        self.assertEqual([(await self.job())[0].cached for _ in range(2)], [False, True])

    async def test_a_task_that_fails_or_reports_nothing_is_not_stored(self):
        with self.assertRaises(ZeroDivisionError):
            async with smartflow_task(self.sf, self.key):
                await self.poll("a")
                1 / 0
        async with smartflow_task(self.sf, self.key) as task:
            self.assertFalse(task.cached)
        self.assertEqual([(await self.job())[0].cached for _ in range(2)], [False, True])

    async def test_runs_at_once_never_mix_their_steps(self):
        started = asyncio.Barrier(2)

        async def run():
            async with smartflow_task(self.sf, self.key):
                await started.wait()
                await self.poll("a")

        await asyncio.gather(run(), run())
        self.assertFalse((await self.sf.lookup_trajectory(self.key))["hit"])

    async def test_discovery(self):
        name, tools = f"s{uuid.uuid4().hex}", [{"name": "search", "inputSchema": {"type": "object"}}]
        before = await self.sf.get_discovery_cache_stats()
        miss = await self.sf.discover_tools(name)
        post("tool-lists", server={"identity": name, "name": name}, tools=tools)
        hit, after = await self.sf.discover_tools(name), await self.sf.get_discovery_cache_stats()
        self.assertEqual([(each["served_from_cache"], each["tools"]) for each in (miss, hit)], [(False, []), (True, tools)])
        self.assertEqual([after[count] - before[count] for count in ("hits", "misses")], [1, 1])

    async def test_compression(self):
        result = await self.sf.compress_text("ERROR db is down\n" * 40, context_tag="logs", quality_check=True)
        self.assertGreater(result["compression_ratio"], 5)
        self.assertIn("40 times", result["compressed_text"])
        self.assertIsNone(result["quality_delta"])

    async def test_errors_are_the_sdks_own_and_say_why(self):
        with self.assertRaisesRegex(AuthenticationError, "token"):
            async with client("wrong") as stranger:
                await stranger.lookup_trajectory(self.key)
        with self.assertRaisesRegex(ValidationError, "ttl_seconds"):
            await self.sf.commit_trajectory(self.key, ttl_seconds=-1)

    def test_the_manuals_program(self):
        program = re.search(r"```python\n(.*?)```", (ROOT / "docs/smartflow.md").read_text(), re.S)[1]
        command = [sys.executable, "-c", program.replace("http://127.0.0.1:7778", URL)]
        self.assertEqual([subprocess.check_output(command, text=True).split()[0] for _ in range(2)], ["False", "True"])
