from project import ROOT


def test_each_device_gets_its_own_thread_count(gcc):
    source = ROOT / "examples" / "threads.c"
    assert gcc.result("-Wall", "-Wextra", "--omppd-targets=nvptx@cpu,amdgcn@cpu", source) == "16 128 64"
    assert gcc.result("-O2", "--omppd-targets=amdgcn@cpu,nvptx@cpu", source) == "16 64 128"
    assert gcc.result("--omppd-targets=none", source) == "16"
