"""The anomaly detector on real data: its AUC, its false alarms, and the faults that it finds."""
