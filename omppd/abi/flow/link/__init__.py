"""What an object records of its device code, and the check that joins those records at the link."""
