import runpy

import pytest
from harness import ROOT

faults_in = runpy.run_path(str(ROOT / "tools/lint/layers.py"))["faults_in"]


@pytest.mark.parametrize(
    "path, line",
    [
        ("switch/core/a.h", '#include "host/core/member.h"'),
        ("common/os/a.h", '#include "switch/forward/bridge.h"'),
        ("host/agent/a.h", '#include "tools/sim/node.h"'),
        ("host/core/a.h", '#include "common/os/clock.h"'),
        ("host/client/a.h", "#include <rte_mbuf.h>"),
        ("common/novel/a.h", "#include <unistd.h>"),
        ("tools/sim/a.h", "#include <thread>"),
        ("common/pool/a.cc", "auto t = std::chrono::steady_clock::now();"),
    ],
)
def test_the_layer_check_sees_each_kind_of_breach(path, line):
    assert len(list(faults_in(path, line))) == 1
