# The Pod that takes writes.
primary: db-0
port: 6432
