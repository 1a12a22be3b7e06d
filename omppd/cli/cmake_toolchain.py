from importlib.resources import files

import click


@click.command("cmake-toolchain")
def command() -> None:
    """Print the path of the CMake toolchain file.

    \b
        cmake --toolchain "$(omppd cmake-toolchain)" -DOMPPD_TARGETS=LIST
    """
    click.echo(files("omppd") / "hooks" / "omppd.cmake")
