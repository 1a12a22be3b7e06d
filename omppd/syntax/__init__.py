"""As much of C and C++ as lowering needs: tokens, declarations and statements. Never types.

Whatever these modules cannot read they leave as it is, for the compiler to judge.
"""
