"""Runs PyTorch's own DistributedTest: `torch_upstream.py BACKEND REPORT [PATTERN]`.

Cases that ask for Gloo by name get BACKEND too. The report has each case's outcome.
Ranks are forked, since importing PyTorch takes far longer than
a case. Nothing here imports Weir, so PyTorch must find it by its entry point.
"""

import importlib.util
import json
import multiprocessing
import os
import re
import sys
import tempfile
import types
import unittest
from pathlib import Path

BACKEND, REPORT, *PATTERNS = sys.argv[1:]
os.environ |= {"BACKEND": BACKEND, "WORLD_SIZE": "4"}
# No package is built of it, and the suite needs only its base class.
sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)

import torch._dynamo  # noqa: E402, F401
from torch.testing._internal import common_distributed  # noqa: E402

# It asks for eight ranks, for cases that need three.
common_distributed.skip_if_small_worldsize = lambda case: case
features = common_distributed.DistTestCases.backend_feature
features["plugin"].add(BACKEND)
for backends in features.values():
    if "gloo" in backends:
        backends.add(BACKEND)

spec = importlib.util.find_spec("torch.testing._internal.distributed.distributed_test")
suite = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
# Where it asks for the name in DDP's logs, it goes on to check settings that only Gloo has.
source = re.sub(r'(?<!"backend_name"\) == )"gloo"', repr(BACKEND), Path(spec.origin).read_text())
exec(compile(source, spec.origin, "exec"), vars(suite))


class Cases(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
    def setUp(self):
        super().setUp()
        self._start_processes(multiprocessing.get_context("fork").Process)


def outcome_of(case):
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    problems = [text for _, text in result.errors + result.failures]
    return [*problems, *(f"skipped: {reason}" for _, reason in result.skipped), "ok"][0]


if __name__ == "__main__":
    loader = unittest.TestLoader()
    loader.testNamePatterns = PATTERNS or None
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        outcomes = {x._testMethodName: outcome_of(x) for x in loader.loadTestsFromTestCase(Cases)}
    Path(REPORT).write_text(json.dumps(outcomes, indent=1))
