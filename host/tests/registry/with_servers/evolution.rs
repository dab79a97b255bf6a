//! Schemas that others have registered.

use mqflow_testkit::registry::Registry;
use mqflow_testkit::{Job, unique_name};
use serde_json::{Value, json};

use crate::{line, table};

fn register(subject: &str, schema: &Value, references: &[(&str, &str)]) -> u32 {
    let link =
        |(name, subject): &(&str, &str)| json!({"name": name, "subject": subject, "version": 1});
    let references = Vec::from_iter(references.iter().map(link));
    Registry::register(subject, &json!({"schema": schema.to_string(), "references": references}))
}

#[test]
fn versions_and_references_are_read_side_by_side() {
    let [colours, items, orders] = ["colours", "items", "orders"].map(unique_name);
    let colour = json!({"type": "enum", "name": "shop.Colour", "symbols": ["RED", "BLUE"]});
    register(&colours, &colour, &[]);
    let item = json!({"type": "record", "name": "shop.Item", "doc": items, "fields": [
        {"name": "colour", "type": ["null", "Colour"]}]});
    register(&items, &item, &[("shop.Colour", &colours)]);
    let old = json!({"type": "record", "name": "Order", "fields": [
        {"name": "dropped", "type": "string"}, {"name": "id", "type": "int"}]});
    let new = json!({"type": "record", "name": "Order", "doc": orders, "fields": [
        {"name": "id", "type": "long"},
        {"name": "item", "type": ["null", "shop.Item"], "default": null}]});
    let old = register(&orders, &old, &[]);
    let new = register(&orders, &new, &[("shop.Item", &items)]);

    let job = Job::new(&format!(
        "{} CREATE TABLE shown (id BIGINT, colour STRING) WITH ('connector' = 'print');
         INSERT INTO shown SELECT id, item.colour FROM input;",
        table("input", "item ROW<colour STRING>, id BIGINT", &[("url", &Registry::url())])
    ));
    job.write("input", line(old, &[2, b'x', 2]) + &line(new, &[4, 2, 2, 2]) + &line(old, &[0, 6]));
    assert_eq!(job.run().success().lines(), ["+I[1, null]", "+I[2, BLUE]", "+I[3, null]"]);

    job.write("input", line(2_000_000_000, &[]));
    job.run().exit_code(1).stderr_has("has no schema with id 2000000000");
}
