import re
import runpy

import pytest
from harness import ROOT

faults_in = runpy.run_path(str(ROOT / "scripts/lint/layers.py"))["faults_in"]


@pytest.mark.parametrize(
    "path, line",
    [
        ("switch/datapath/a.h", '#include "host/datapath/member.h"'),
        ("common/os/a.h", '#include "switch/datapath/bridge.h"'),
        ("common/wire/a.h", '#include "common/transport/connection.h"'),
        ("common/os/a.h", '#include "common/kernels/key.h"'),
        ("switch/planner/a.h", '#include "switch/datapath/bridge.h"'),
        ("common/novel/a.h", '#include "common/base/time.h"'),
        ("host/agent/a.h", '#include "tools/weir/sim/node.h"'),
        ("host/datapath/a.h", '#include "common/os/clock.h"'),
        ("host/client/a.h", "#include <rte_mbuf.h>"),
        ("common/novel/a.h", "#include <unistd.h>"),
        ("tools/weir/sim/a.h", "#include <thread>"),
        ("common/aggregator/a.cc", "auto t = std::chrono::steady_clock::now();"),
    ],
)
def test_the_layer_check_sees_each_kind_of_breach(path, line):
    assert len(list(faults_in(path, line))) == 1


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md", "docs/testing.md"])
def test_the_paths_that_guide_a_newcomer_exist(page):
    tops = "common|switch|host|tools|tests|scripts|docs|config"
    paths = re.findall(rf"`((?:{tops})/[\w./-]+)`", (ROOT / page).read_text())
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
