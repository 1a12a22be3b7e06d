"""What a round does about each thing that the compiler can report: cuts, constants, variables, repairs and types."""
