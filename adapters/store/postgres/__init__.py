"""The PostgreSQL store, Citus included."""
