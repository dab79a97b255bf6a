//! `protobuf-confluent` through a real registry, with Confluent's client on the other side.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_testkit::confluent_protobuf::Serializers;
use mqflow_testkit::registry::Registry;
use mqflow_testkit::unique_name;

use crate::{JSON, bytes, run_with, table};

const COLUMNS: &str = "id BIGINT, price ROW<cents INT, due ROW<nanos INT>>, note STRING";

/// Three files, each of which imports the next. Imports are subjects, so their names are unique.
fn protos(name: &str, more_fields: &str) -> [(String, String); 3] {
    let file = |part: &str, import: &str, messages: &str| {
        let text = format!(
            "syntax = \"proto3\";\npackage {name};\nimport \"{import}.proto\";\n{messages}\n"
        );
        (format!("{name}_{part}.proto"), text)
    };
    let order = format!("message Order {{ int64 id = 1; Price price = 2; {more_fields} }}");
    [
        file(
            "order",
            &format!("{name}_price"),
            &format!(
                "message First {{ bool a = 1; }}\nmessage Shop {{ {order} map<int32, bool> m = 1; }}"
            ),
        ),
        file("price", &format!("{name}_unit"), "message Price { sint32 cents = 1; Due due = 2; }"),
        file(
            "unit",
            "google/protobuf/duration",
            "message Due { int32 nanos = 1; google.protobuf.Duration grace = 2; }",
        ),
    ]
}

#[test]
fn confluents_client_and_we_read_each_others_versions_of_a_schema_with_references() {
    let (url, topic) = (&*Registry::url(), &*unique_name("shop").replace('-', "_"));
    let (subject, message) = (&*format!("{topic}-value"), &*format!("{topic}.Shop.Order"));
    let versions = [protos(topic, ""), protos(topic, "string note = 3;")];
    let [old, new] =
        versions.each_ref().map(|it| it.each_ref().map(|(name, text)| (&**name, &**text)));

    let options = [
        ("url", url),
        ("subject", subject),
        ("message-class-name", message),
        ("schema-file", new[0].0),
    ];
    let copy = |from, to| {
        table("src", COLUMNS, from)
            + &table("dst", COLUMNS, to)
            + "INSERT INTO dst SELECT * FROM src;"
    };
    let row = r#"{"id":1,"price":{"cents":-5,"due":{"nanos":3}},"note":"new"}"#;
    let ours =
        run_with(&new, &copy(JSON, ("protobuf-confluent", &options)), &bytes(&[row])).remove(0);
    let id = u32::from_be_bytes(ours[1..5].try_into().unwrap());
    assert_eq!(Registry::latest(subject)["id"], id);
    let read =
        Serializers { url, topic, protos: &new, message }.read(&BASE64_STANDARD.encode(&ours));
    assert_eq!(read, r#"id: 1 price { cents: -5 due { nanos: 3 } } note: "new""#);

    let theirs =
        Serializers { url, topic, protos: &old, message }.write("id: 2 price { cents: -7 }");
    let messages = [ours, BASE64_STANDARD.decode(theirs).unwrap()];
    let rows = run_with(&[], &copy(("protobuf-confluent", &options[..1]), JSON), &messages);
    assert_eq!(rows, bytes(&[row, r#"{"id":2,"price":{"cents":-7,"due":null},"note":null}"#]));
}
