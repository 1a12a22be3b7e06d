"""Running a GPU program with stand-ins for libgomp's plugins and the GPUs' drivers."""

import re
import subprocess

from project import FIXTURES

PLUGINS = ("nvptx", "gcn")


def build_stand_ins(folder):
    def build(name, source, *flags):
        command = ["gcc", "-shared", "-fPIC", *flags, f"-Wl,-soname,{name}", FIXTURES / "link" / source]
        subprocess.run([*command, "-o", folder / name], check=True)

    build("libgomp-plugin-nvptx.so.1", "spy_plugin.c", "-DNVPTX")
    build("libgomp-plugin-gcn.so.1", "spy_plugin.c")
    build("libcuda.so.1", "gpu_drivers.c")
    build("libhsa-runtime64.so.1", "gpu_drivers.c")


class Spy:
    def __init__(self, project, folder):
        self.project = project
        self.folder = folder

    def lines(self, gpu="nvptx", program="./program", **variables):
        """What the program and the stand-in print, with names as an AMD image spells them."""
        output = self.project.run(program, SPY=gpu, LD_LIBRARY_PATH=f"{self.folder}:.", **variables).stdout
        return output.replace("$", ".").splitlines()

    def events(self, gpu="nvptx", **options):
        """Launches and writes, without the numbers that GCC gives to local names."""
        lines = [line for line in self.lines(gpu, **options) if not line.startswith("image")]
        return [re.sub(r"\.lto_priv\.\d+|\._omp_fn|\.linkptr|\.\d+", "", line) for line in lines]

    def launched(self, gpu="nvptx", **options):
        """The functions whose kernels reach the GPU."""
        return [line.split()[1] for line in self.events(gpu, **options) if line.startswith("launch")]
