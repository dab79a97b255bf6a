//! CSV's dialects and headers, and what is no CSV.

use serde_json::json;

use super::{Table, infer_file};

#[test]
fn each_dialect_gives_the_same_rows() {
    for contents in [
        "id,name,price\n1,ann,1.5\n2,bob,\n",
        "\u{FEFF}id;name;price\r\n\r\n1;\"ann\";1.5\r\n2;bob;\r\n",
        "sep=|\nid|name|price\n1|ann|1.5\n2|bob|\\N\n",
        "Prices\n\nid\tname\tprice\n1\t'ann'\t1.5\n2\t'bob'\t\n",
        "Prices,,\rid,name,price\r1,ann,1.5\r2,bob,NULL\r",
        "id, name, price\n1, \"ann\", 1.5\n2, bob,\n",
        "id,name,price,\n1,ann,1.5,\n2,bob,,\n",
        "id,name,price\n1,ann,1.5,\n2,bob,,\n",
        "id\u{1}name\u{1}price\n1\u{1}ann\u{1}1.5\n2\u{1}bob\u{1}\n",
    ] {
        let table = Table::of_file(contents, &[]);
        assert_eq!(table.columns(), "id BIGINT, name STRING, price DOUBLE", "{contents:?}");
        let rows = [(1, "ann", Some(1.5)), (2, "bob", None)];
        let rows = rows.map(|(id, name, price)| json!({"id": id, "name": name, "price": price}));
        assert_eq!(table.rows(), rows, "{contents:?}");
    }
}

#[test]
fn quoted_fields_hold_delimiters_and_lines() {
    let table = Table::of_file("id;note;price\n1;\"a;b\nc,d\";1,5\n2;x;2,5\n", &[]);
    assert_eq!(table.rows()[0], json!({"id": 1, "note": "a;b\nc,d", "price": "1,5"}));
}

#[test]
fn a_file_with_no_header_keeps_its_first_row() {
    let table = Table::of_file("1,007,true,2024-03-15\n2,008,FALSE,2024-03-16\n", &[]);
    assert_eq!(table.columns(), "col1 BIGINT, col2 STRING, col3 BOOLEAN, col4 DATE");
    assert_eq!(table.rows().len(), 2);
}

#[test]
fn a_header_above_text_is_a_guess_that_an_option_settles() {
    let (named, unnamed) = ("name,town\nann,paris\n", "who,where\nann,paris\n");
    assert_eq!(Table::of_file(named, &[]).has(&["taken for a header"]).rows().len(), 1);
    assert_eq!(Table::of_file(unnamed, &[]).has(&["taken for data"]).rows().len(), 2);
    let settled = Table::of_file(unnamed, &["source.skip-header=true"]);
    assert_eq!(settled.columns(), "who STRING, `where` STRING");
}

#[test]
fn every_file_loses_its_header_and_every_field_gets_a_name() {
    let job = mqflow_testkit::Job::new("");
    job.write("in/a", ",n,n,unit price\n1,2,3,4\n");
    job.write("in/b", ",n,n,unit price\n5,6,7,8\n");
    let table = Table::new(&job, infer_file(&job, &[]));
    assert_eq!(table.columns(), "col1 BIGINT, n BIGINT, col3 BIGINT, `unit price` BIGINT");
    assert_eq!(table.rows().len(), 2);
}

#[test]
fn a_broken_row_is_counted_and_costs_no_type() {
    let table = Table::of_file("id,n\n1,2\n3,4\n5,6\ntotal\n", &[]);
    assert_eq!(table.has(&["cannot read 1 of the 4", "line 5"]).columns(), "id BIGINT, n BIGINT");
}

#[test]
fn what_has_no_columns_is_raw() {
    for contents in ["hello, world\nso long, moon\n", "[1,2]\n[3,4]\n", "{}\n", "12\n"] {
        assert_eq!(Table::of_file(contents, &[]).has(&["'raw'"]).columns(), "message STRING");
    }
    assert_eq!(Table::of_file(b"\xff\x01,\x80\n", &[]).columns(), "message BYTES");
}
