"""What only the compiler can tell of a text, learnt by compiling a marked copy and reading the messages."""
