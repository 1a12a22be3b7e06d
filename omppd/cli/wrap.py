import click


@click.command(
    "wrap", no_args_is_help=True, options_metavar="[--omppd-FLAG…]", context_settings={"ignore_unknown_options": True}
)
@click.argument("arguments", nargs=-1, required=True, metavar="COMPILER ARGS…", type=click.Path())
def command(arguments: tuple[str, ...]) -> None:
    """Run any compiler driver as omppdcc runs cc.

    Use it as a compiler or linker launcher: omppd wrap mpicc -fopenmp app.c

    \b
    Flags, which omppdcc and omppdc++ take too:
      --omppd-targets=LIST       NAME[:ISA][@cpu], separated by commas, or none
      --omppd-compiler=PROGRAM   the compiler to wrap, GCC or Clang
      --omppd-selectors=DIR      a folder of your own trait files
      --omppd-allow=RULE[:NAME]  accept a finding on purpose
      --omppd-finish             with -r: put the images in the object
      --omppd-plan               print the commands that would run, and why
      --omppd-fingerprint        print a digest of omppd and the compiler
    """
    from omppd.cc import wrap

    wrap(list(arguments))
