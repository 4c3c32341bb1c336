"""The formats, by the suffix of a file's name."""

TEXT = (".tsv", ".txt", ".csv", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SOUND = (".wav", ".flac")

RECORDINGS = (*TEXT, ".parquet", ".npy", *WORKBOOKS, *SOUND, ".mat")
"""The formats of which many files can make one data set."""

SUFFIXES = (
    *(".ts", ".tsv", ".arff", ".txt", ".csv", ".dat", ".parquet", ".npz", ".npy"),
    *(*WORKBOOKS, ".mat", *SOUND, ".zip"),
)
"""Every format. Where one set comes in several, the earliest here is read."""
