//! `mqflow plugins list`.

use std::path::Path;

use mqflow_runtime::registry::{Registered, RegisteredFunction, Registry};
use mqflow_runtime::tables::can_look_up;

type Row = [String; 4];

pub fn list(registry: &Registry) -> String {
    let connectors = registry.connectors.iter().map(|each| connector(each));
    let mut text = table(["CONNECTOR", "USE", "FROM", "SUMMARY"], connectors);
    if !registry.functions.is_empty() {
        let functions = registry.functions.iter().flat_map(|each| classes(each));
        text += &format!("\n{}", table(["FUNCTION", "KIND", "FROM", "SUMMARY"], functions));
    }
    text += "\nPlugin folders:\n";
    text.extend(registry.folders.iter().map(|folder| format!("  {}\n", folder.display())));
    text
}

fn table(header: [&str; 4], rows: impl Iterator<Item = Row>) -> String {
    let rows: Vec<Row> = [header.map(String::from)].into_iter().chain(rows).collect();
    let [name_width, use_width, from_width] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |[name, usage, from, summary]: &Row| {
        format!("{name:name_width$}  {usage:use_width$}  {from:from_width$}  {summary}\n")
    };
    rows.iter().map(line).collect()
}

fn connector(registered: &Registered) -> Row {
    let descriptor = &registered.descriptor;
    let sides = [
        descriptor.source.map(|_| "source"),
        descriptor.sink.map(|_| "sink"),
        can_look_up(descriptor).then_some("lookup"),
    ];
    [
        descriptor.to_string(),
        sides.into_iter().flatten().collect::<Vec<_>>().join(", "),
        origin(registered.library.as_deref()),
        descriptor.summary.clone(),
    ]
}

fn classes(registered: &RegisteredFunction) -> impl Iterator<Item = Row> {
    let spec = registered.function.spec();
    spec.classes.iter().map(|class| {
        let from = origin(registered.library.as_deref());
        [class.clone(), spec.kind.to_string(), from, spec.summary.clone()]
    })
}

fn origin(library: Option<&Path>) -> String {
    library.and_then(Path::file_name).map_or("built in".into(), |name| name.display().to_string())
}
