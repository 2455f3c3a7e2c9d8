"""The feature store: one Zarr group a stream, made of immutable segments and an index. See docs/store.md."""
