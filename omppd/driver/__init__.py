"""One command from start to end: its sources side by side, and then its link."""
