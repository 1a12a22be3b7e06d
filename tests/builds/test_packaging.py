"""An installed omppd does its job with no checkout in sight."""

import shutil
import sys
import zipfile

from project import BIN, ROOT, copy_checkout


def test_a_wheel_and_a_git_url_install_all_that_a_build_needs(gcc):
    checkout = gcc / "checkout"
    copy_checkout(checkout, "tests", "benchmarks", "docs")
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        gcc.run(*git, *step)
    gcc.run(sys.executable, "-m", "pip", "wheel", "--no-deps", checkout)
    (wheel,) = gcc.folder.glob("omppd-*.whl")
    package = {str(path.relative_to(ROOT)) for path in (ROOT / "omppd").rglob("*") if path.is_file()}
    assert {name for name in package if "__pycache__" not in name} <= set(zipfile.ZipFile(wheel).namelist())

    gcc.run(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install"]
    gcc.run(*pip, f"git+file://{checkout}")
    shutil.rmtree(checkout)
    gcc.environment["PATH"] = gcc.environment["PATH"].replace(str(BIN), str(gcc / "env/bin"))
    for example in ("make", "cmake"):
        shutil.copytree(ROOT / "examples" / example, gcc / example)
    gcc.run("make", "-C", "make", "OMPPD_TARGETS=nvptx@cpu")
    assert gcc.prints("make/width") == "16 128"

    gcc.run(*pip, "--force-reinstall", "--no-deps", wheel)
    toolchain = gcc.run("omppd", "cmake-toolchain").stdout.strip()
    assert toolchain.startswith(str(gcc / "env"))
    gcc.run("cmake", "-S", "cmake", "-B", "build", "--toolchain", toolchain, "-DOMPPD_TARGETS=nvptx@cpu")
    gcc.run("cmake", "--build", "build")
    assert gcc.prints("build/width") == "16 128"


def test_version_help_and_completion(gcc):
    assert gcc.run("omppd", "--version").stdout.startswith("omppd 0.")
    assert "omppdcc" in gcc.run("omppd", "--help").stdout
    assert "--omppd-fingerprint" in gcc.run("omppd", "wrap", "--help").stdout
    completing = 'eval "$(omppd completion bash)"; COMP_WORDS=(omppd ma); COMP_CWORD=1; _omppd_completion omppd'
    assert gcc.run("bash", "-c", completing + '; echo "${COMPREPLY[@]}"').stdout == "makefile\n"
