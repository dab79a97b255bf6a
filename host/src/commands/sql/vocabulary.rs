//! The words that Tab can offer.

use mqflow_connector_api::{OptionKind, OptionSpec};
use mqflow_planner::Answer;
use mqflow_runtime::registry::Registry;
use mqflow_runtime::{settings, tables};

use super::session::Session;

pub const KEYWORDS: &str = "ADD ALL ALTER AND ARRAY AS ASC BEGIN BETWEEN BIGINT BINARY BOOLEAN BY \
    BYTES CASE CAST CHAR COLUMNS COMMENT CREATE CROSS CUBE CUMULATE CURRENT DATABASE DATABASES DATE \
    DAY DECIMAL DEFINE DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE DROP ELSE END ENFORCED EXCEPT \
    EXECUTE EXISTS EXIT EXPLAIN FALSE FETCH FILTER FLOAT FOR FROM FULL FUNCTION FUNCTIONS GROUP \
    GROUPING HAVING HELP HOP HOUR IF IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN KEY LATERAL \
    LEFT LIKE LIMIT MAP MATCH_RECOGNIZE MEASURES METADATA MINUTE MONTH MULTISET NOT NULL OF OFFSET \
    ON OR ORDER OUTER OVER PARTITION PARTITIONED PATTERN PRECEDING PRIMARY PROCTIME QUIT RANGE \
    RENAME RESET RIGHT ROLLUP ROW ROWS ROW_NUMBER SECOND SELECT SESSION SET SHOW SMALLINT STATEMENT \
    STRING SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TO TRUE \
    TUMBLE UNBOUNDED UNION UNNEST USE USER VALUE VALUES VARBINARY VARCHAR VIEW VIEWS VIRTUAL \
    WATERMARK WHEN WHERE WINDOW WITH YEAR";

/// What the window functions add to a table.
pub const WINDOW_COLUMNS: [&str; 3] = ["window_start", "window_end", "window_time"];

pub struct Vocabulary<'a> {
    pub session: &'a Session<'a>,
    pub registry: &'a Registry,
}

/// The keys and values of the options that a statement has so far.
pub type Given<'a> = [(&'a str, &'a str)];

impl Vocabulary<'_> {
    /// The first column of the answers to `statements`.
    pub fn names(&self, statements: &str) -> Vec<String> {
        let rows = self.session.ask(statements).into_iter().flat_map(|answer| match answer {
            Answer::Rows { rows, .. } => rows,
            _ => Vec::new(),
        });
        rows.filter_map(|row| row.into_iter().next()).collect()
    }

    pub fn columns(&self, tables: &[String]) -> Vec<String> {
        let describe = |table: &String| format!("DESCRIBE {};", in_backticks(table));
        self.names(&String::from_iter(tables.iter().map(describe)))
    }

    pub fn keywords_and_functions(&self) -> Vec<String> {
        let fixed =
            KEYWORDS.split(' ').chain(mqflow_expr::aggregates::names().map(|it| -> &str { it }));
        fixed.map(String::from).chain(self.names("SHOW FUNCTIONS;")).collect()
    }

    pub fn setting_keys(&self) -> Vec<String> {
        let of_planner = mqflow_planner::SETTINGS.iter().map(|key| (*key).into());
        settings::specs().into_iter().map(|spec| spec.key).chain(of_planner).collect()
    }

    pub fn option_keys(&self, given: &Given) -> Vec<String> {
        let keys = self.options(given).into_iter().map(|spec| spec.key);
        keys.filter(|key| given.iter().all(|(other, _)| other != key)).collect()
    }

    /// Of an option or a setting.
    pub fn values(&self, key: &str, given: &Given) -> Vec<String> {
        if key == "connector" {
            return self.registry.connectors.iter().map(|it| it.descriptor.name.clone()).collect();
        } else if key == "format" || key == "key.format" || key == "value.format" {
            return mqflow_formats::formats().iter().map(|it| it.name().into()).collect();
        }
        let specs = self.options(given).into_iter().chain(settings::specs());
        let choices = specs.filter(|spec| spec.key == key).flat_map(|spec| match spec.kind {
            OptionKind::Choice { choices } => choices,
            OptionKind::Boolean => vec!["true".into(), "false".into()],
            _ => Vec::new(),
        });
        choices.collect()
    }

    /// Those of the connector that is named, or else of all, and those of the formats.
    fn options(&self, given: &Given) -> Vec<OptionSpec> {
        let named = given.iter().find(|(key, _)| *key == "connector").map(|it| it.1);
        let descriptors = self.registry.connectors.iter().map(|it| &it.descriptor);
        let descriptors = descriptors.filter(|it| named.is_none_or(|name| it.name == name));
        let mut specs = Vec::from_iter(descriptors.flat_map(tables::option_specs));
        for (side, name) in given.iter().filter_map(|it| Some((it.0.strip_suffix("format")?, it.1)))
        {
            let formats = mqflow_formats::formats().iter().filter(|it| it.name() == name);
            specs.extend(formats.flat_map(|format| format.options()).map(|mut spec| {
                spec.key = format!("{side}{name}.{}", spec.key);
                spec
            }));
        }
        specs
    }
}

pub fn in_backticks(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
