"""All SQL, for Postgres and SQLite alike."""
