//! Batches of records, and their JSON and MessagePack forms.
