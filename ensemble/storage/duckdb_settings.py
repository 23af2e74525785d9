"""The settings with which DuckDB is always opened: it must never download an extension."""

DUCKDB_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v1.2.0",  # So that every DuckDB that we allow can open it.
}
