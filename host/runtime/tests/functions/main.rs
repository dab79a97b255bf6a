//! Scripts that call functions of plugins, on messages in memory.

mod aggregates;
mod declarations;
mod scalars;
mod tables;

use mqflow_connector_api::Function;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::in_process::{self, Messages};
use mqflow_runtime::registry::Registry;

/// A table `t` of CSV lines, the example's functions, and a script that fills the table `out`.
#[derive(Default)]
struct Case {
    columns: &'static str,
    lines: String,
    own: Vec<Function>,
}

fn table(name: &str, columns: &str, options: &str) -> String {
    format!("CREATE TABLE {name} ({columns}) WITH ('connector' = 'memory' {options});\n")
}

impl Case {
    fn new(columns: &'static str, lines: &str) -> Self {
        Self { columns, lines: lines.into(), own: Vec::new() }
    }

    /// Its class is also its name.
    fn with(mut self, function: Function) -> Self {
        self.own.push(function);
        self
    }

    fn run(self, options: &str, statements: &str) -> Outcome<Messages> {
        let mut script = String::from("SET 'table.local-time-zone' = 'UTC';\n");
        for class in self.own.iter().map(|function| &function.spec().classes[0]) {
            script += &format!("CREATE FUNCTION {class} AS '{class}';\n");
        }
        for name in ["Divide", "Mask", "Words", "WeightedAverage"] {
            script += &format!("CREATE FUNCTION {name} AS 'example.{name}';\n");
        }
        script += &table("t", self.columns, &format!(", 'format' = 'csv' {options}"));
        let mut registry = Registry::default();
        registry.add_functions(mqflow_example_functions::functions(), None);
        registry.add_functions(self.own, None);
        let input = [("t".into(), self.lines.lines().map(Vec::from).collect())];
        in_process::run_with(&(script + statements), input.into(), registry)
    }

    /// The rows of `query`, whose last statement gives one text, in batch mode if it says so.
    fn try_texts(self, statements: &str) -> Outcome<Vec<String>> {
        let (before, query) = statements.rsplit_once(';').unwrap_or(("", statements));
        let out = table("`out`", "s STRING", ", 'format' = 'raw'");
        let insert = format!("INSERT INTO `out` SELECT CAST(s AS STRING) FROM ({query}) AS q (s)");
        Ok(texts(&self.run("", &format!("{out}{before};{insert}"))?, "out"))
    }

    #[track_caller]
    fn texts(self, statements: &str) -> Vec<String> {
        self.try_texts(statements).unwrap_or_else(|it| panic!("{statements}: {it}"))
    }

    /// Asserts that the message and the help of the failure hold each of `parts`.
    #[track_caller]
    fn fails(self, statements: &str, parts: &[&str]) {
        let failure = self.try_texts(statements).expect_err(statements);
        let text = format!("{}; {}", failure.message, failure.help.unwrap_or_default());
        assert!(parts.iter().all(|part| text.contains(part)), "{statements}: {text}");
    }
}

fn texts(output: &Messages, table: &str) -> Vec<String> {
    let messages = output.get(table).into_iter().flatten();
    messages.map(|message| String::from_utf8(message.clone()).unwrap()).collect()
}
