"""Tables to series: CSV and its kin, workbooks and Parquet."""
