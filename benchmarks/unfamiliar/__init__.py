"""The check of new data: its false alarms, the faults that it finds, and its cost."""
