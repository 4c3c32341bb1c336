"""The ridge model: its speed beside aeon, its growth, and what each block adds."""
