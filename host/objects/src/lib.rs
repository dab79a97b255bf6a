//! Folders on S3, for tables and for state.
