//! The `jdbc` connector.

mqflow_connector_api::export_connectors!(all: Vec::new());
