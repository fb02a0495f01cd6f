"""Users' tables, as CSV or workbooks: which column means what, ages and dates, and what stays private."""
