//! `mqflow sql`.

mod piped;
mod with_servers;

/// Counts from 1 to 3, and ends.
const THREE: &str = "CREATE TABLE three (n INT) WITH ('connector' = 'datagen',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3');\n";

const ENDLESS: &str =
    "CREATE TABLE endless (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '50');\n";
