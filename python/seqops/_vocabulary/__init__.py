"""What each class spells, and the ways between texts and tokens."""
