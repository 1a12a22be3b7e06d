"""Random C and C++ programs, judged against twins that the plain compiler builds.

A program is many independent cases. Each prints lines of the form `LABEL HOST_VALUE KERNEL_VALUE`. It has two twins
without regions or variants, in which the generator has made the host's choices and the device's. omppd's build must
print the first twin's host values and the second twin's kernel values.

    views       one text that reads as the program or as either twin
    case        a case under construction, and the tables from which it draws
    ranking     selectors, and which variant wins
    signatures  what a function takes and returns
    functions   a base with its variants: scope, linkage, order
    uses        calls, addresses, and other things of the same name
    routes      how a kernel reaches a piece of code, and how it is launched
    constants   values that differ by target, and values that the host hands to a kernel
    programs    cases, and the files that hold them
    judge       builds and compares

To cover another construct, add a row to a table. To look at one case, see `PYTHONPATH=tests python -m oracles --help`.
"""
