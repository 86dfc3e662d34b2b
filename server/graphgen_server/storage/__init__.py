"""The tables, and the SQL that both databases share."""
